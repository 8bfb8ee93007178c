// The rows of the tables of tasks and of groups: those with any time or any memory.
import { hasBytes } from '#data/heap';
import { rowsWhere } from '#data/order';
import { groups, tasks } from '#data/recording';

/**
 * @typedef {object} Sums
 * @property {Uint32Array} present The rows to list.
 * @property {Float64Array} figures The same number for each row.
 * @property {import('#data/heap').Memory} [memory]
 * @property {Uint32Array} [members] Of each group.
 */

/**
 * @param {Float64Array} figures By task.
 * @param {number} total Which of a task's figures is all of its time.
 * @param {Sums['memory']} memory
 * @returns {Sums}
 */
export function taskSums(figures, total, memory) {
  const each = figures.length / tasks.rows;
  const present = rowsWhere(
    tasks.rows,
    (task) => figures[task * each + total] > 0 || hasBytes(memory, task),
  );
  return { present, figures, memory };
}

/**
 * @param {Sums} ofTasks
 * @param {number} added How many of a row's figures add up. Of the others, the greatest is kept.
 * @returns {Sums}
 */
export function groupSums(ofTasks, added) {
  const each = ofTasks.figures.length / tasks.rows;
  const figures = new Float64Array(groups.rows * each);
  const members = new Uint32Array(groups.rows);
  const [allocated, live] = [0, 1].map(() => new Float64Array(groups.rows));
  for (const task of ofTasks.present) {
    const group = tasks.group[task];
    members[group]++;
    for (let figure = 0, to = group * each; figure < each; figure++, to++) {
      const value = ofTasks.figures[task * each + figure];
      figures[to] = figure < added ? figures[to] + value : Math.max(figures[to], value);
    }
    if (!ofTasks.memory) continue;
    allocated[group] += ofTasks.memory.allocated[task];
    live[group] += ofTasks.memory.live[task];
  }
  const present = rowsWhere(groups.rows, (group) => members[group]);
  return { present, figures, members, memory: { allocated, live } };
}
