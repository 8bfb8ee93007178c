// The tables of tasks and of groups, with the trace's figures in place of the samples'.
import { faint, meter } from '#dom';
import { memo } from '#memo';
import { count, duration } from '#numbers';
import { state, toggleGroup, toggleTask } from '#store';
import {
  DELAYS,
  EXACT_FIGURES,
  LONGEST_DELAY,
  MEDIAN_DELAY,
  P99_DELAY,
  TOTAL,
  addUpExact,
  rankDelays,
} from '#data/exact_totals';
import { allocationMasks, sliceMasks, tasksFound } from '#data/filters';
import { memoryOfTasks } from '#data/heap';
import {
  NO_TASK,
  PARKED,
  READY,
  RUNNING,
  UNKNOWN,
  extent,
  facts,
  omitted,
  slices,
  tasks,
} from '#data/recording';
import { groupSums, taskSums } from '#data/sums';
import { mountSortedTable } from '#details/sorted_table';
import { GROUP_FIELDS, MEMORY_FIELDS, TASK_FIELDS, measuredField } from '#details/task_tables';

/** @typedef {import('#details/sorted_table').Field} Field */
/** @typedef {import('#details/sorted_table').Sums} Sums */

/**
 * @param {number} figure
 * @returns {NonNullable<Field['key']>}
 */
const valueOf =
  (figure) =>
  (row, { figures }) =>
    figures[row * EXACT_FIGURES + figure];

/**
 * @param {string} title
 * @param {number} figure
 * @param {(value: number) => string} format
 * @returns {Field}
 */
function field(title, figure, format = duration) {
  const key = valueOf(figure);
  const cell = (/** @type {number} */ row, /** @type {Sums} */ sums) => {
    if (key(row, sums)) return format(key(row, sums));
    const leftOut = figure > DELAYS && facts.shortestSlice && valueOf(DELAYS)(row, sums);
    return faint(leftOut ? `< ${duration(facts.shortestSlice)}` : '–');
  };
  return { title, width: figure === DELAYS ? 64 : 72, numeric: true, key, cell };
}

/** @type {[colour: string, figure: number][]} */
const PARTS = [
  ['running', RUNNING],
  ['ready', READY],
  ['parked', PARKED],
  ['faded', UNKNOWN],
];

/** @param {{state: Uint8Array, task: Int32Array}} table */
function hasUnknown({ state: states, task }) {
  for (let row = states.indexOf(UNKNOWN); row >= 0; row = states.indexOf(UNKNOWN, row + 1)) {
    if (task[row] !== NO_TASK && !tasks.thread[task[row]]) return true;
  }
  return false;
}

const anyUnknown = [slices, omitted].some(hasUnknown);

/** @type {Field[]} */
const FIELDS = [
  field('Running', RUNNING),
  field('Ready', READY),
  field('Parked', PARKED),
  ...(anyUnknown ? [field('Unknown', UNKNOWN)] : []),
  field('Total', TOTAL),
  ...MEMORY_FIELDS,
  field('Delays', DELAYS, count),
  field('Median delay', MEDIAN_DELAY),
  field('p99 delay', P99_DELAY),
  field('Longest delay', LONGEST_DELAY),
  {
    title: 'States',
    optional: true,
    width: 120,
    cell: (row, sums) =>
      meter(
        PARTS.map(([colour, figure]) => [
          colour,
          valueOf(figure)(row, sums) / valueOf(TOTAL)(row, sums),
        ]),
      ),
  },
];

/**
 * Slices that were left out have no time and no worker, only a task.
 * @param {number} group The only one wanted, or -1.
 * @returns {(task: number) => unknown}
 */
export function omittedFilter(group) {
  if (state.range || state.workers.size) return () => false;
  const found = tasksFound(state);
  return (task) => found[task] && (group < 0 || tasks.group[task] === group);
}

const itself = memo(() => tasks.group.map((_, task) => task));

/** @typedef {{sums: Sums, ofTasks: Sums}} Exact A table's own sums, and those of its tasks. */

// One memo for both tables, since their sums share storage.
/** @type {(grouped: boolean, range: typeof extent, mask: Uint8Array, allocationMask: Uint8Array) => Exact} */
const addUp = memo((grouped, range, mask, allocationMask) => {
  const figures = addUpExact(range, mask, omittedFilter(grouped ? -1 : state.group));
  const ofTasks = taskSums(figures, TOTAL, memoryOfTasks(range, allocationMask));
  const sums = grouped ? groupSums(ofTasks, DELAYS + 1) : ofTasks;
  rankDelays(sums.figures, grouped ? tasks.group : itself(), range, mask);
  return { sums, ofTasks };
});

/** @param {boolean} grouped */
function exactSums(grouped) {
  const list = grouped ? 'forGroups' : 'forTasks';
  const range = state.range ?? extent;
  return addUp(grouped, range, sliceMasks(state)[list], allocationMasks(state)[list]);
}

/** Of the tasks that pass every filter, in the measure chosen, which must be one of time. */
export function exactTotal() {
  const { figures } = exactSums(state.tab === 'groups').ofTasks;
  const { measure, task: followed, group } = state;
  const parts = measure === 'running' ? [RUNNING] : measure === 'wall' ? [TOTAL] : [READY, PARKED];
  let total = 0;
  const [first, last] = followed < 0 ? [0, tasks.rows] : [followed, followed + 1];
  for (const part of parts) {
    for (let task = first; task < last; task++) {
      if (group < 0 || tasks.group[task] === group) total += figures[task * EXACT_FIGURES + part];
    }
  }
  return total;
}

/** @param {HTMLElement} panel */
export function mountExactTaskTable(panel) {
  const render = mountSortedTable(panel, [...TASK_FIELDS, ...FIELDS], measuredField, toggleTask);
  return () => render(exactSums(false).sums, state.task);
}

/** @param {HTMLElement} panel */
export function mountExactGroupTable(panel) {
  const render = mountSortedTable(panel, [...GROUP_FIELDS, ...FIELDS], measuredField, toggleGroup);
  return () => render(exactSums(true).sums, state.group);
}
