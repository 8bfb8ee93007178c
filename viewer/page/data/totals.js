// Adds up the samples in a range.
import { firstAtLeast } from '#data/order';
import { RUNNING, STATES, groups, samples, stacks, tasks } from '#data/recording';

/** @typedef {import('#data/filters').Mask} Mask */
/** @typedef {import('#data/recording').Range} Range */

const { start, end, weight, open, state, stack, task, drop, attempts } = samples;

/**
 * Cuts a sample as clip() in analysis/selection.cpp does. It must overlap the range.
 * @param {number} row
 * @param {number} from
 * @param {number} to
 */
function weightWithin(row, from, to) {
  if (start[row] >= from && end[row] <= to) return weight[row];
  const length = end[row] - start[row];
  const inside = Math.min(end[row], to) - Math.max(start[row], from);
  if (!open[row]) return (weight[row] / length) * inside;
  return start[row] >= from ? weight[row] - length + inside : inside;
}

/**
 * @param {Range} range
 * @param {Mask} mask
 * @param {import('#store').State['time']} time
 */
export function addUpStacks({ from, to }, mask, time) {
  const wanted = { running: 1 << RUNNING, waiting: ~(1 << RUNNING), wall: ~0 }[time];
  const byStack = new Float64Array(stacks.rows);
  let unmasked = 0;
  let total = 0;
  let recorded = 0;
  for (let row = 0, last = firstAtLeast(start, to); row < last; row++) {
    if (end[row] <= from || !((wanted >> state[row]) & 1)) continue;
    const part = weightWithin(row, from, to);
    unmasked += part;
    if (mask && !mask[row]) continue;
    byStack[stack[row]] += part;
    total += part;
    if (!drop[row]) recorded += attempts[row];
  }
  return { byStack, total, unmasked, recorded };
}

/** A task's or a group's figures: one for each state, then these. */
export const DROPPED = STATES.length;
export const WALL = DROPPED + 1;
export const LONGEST_WAIT = WALL + 1;
export const FIGURES = LONGEST_WAIT + 1;

/**
 * FIGURES numbers for each task.
 * @param {Range} range
 * @param {Mask} mask
 */
export function addUpTasks({ from, to }, mask) {
  const figures = new Float64Array(tasks.rows * FIGURES);
  for (let row = 0, last = firstAtLeast(start, to); row < last; row++) {
    if (end[row] <= from || (mask && !mask[row])) continue;
    const part = weightWithin(row, from, to);
    const at = task[row] * FIGURES;
    figures[at + (drop[row] ? DROPPED : state[row])] += part;
    figures[at + WALL] += part;
    // Only an open sample is known to be one unbroken wait.
    if (open[row] && !drop[row]) {
      const wait = Math.min(end[row], to) - Math.max(start[row], from);
      if (wait > figures[at + LONGEST_WAIT]) figures[at + LONGEST_WAIT] = wait;
    }
  }
  return figures;
}

/** @param {Float64Array} ofTasks From addUpTasks(). */
export function addUpGroups(ofTasks) {
  const figures = new Float64Array(groups.rows * FIGURES);
  const members = new Uint32Array(groups.rows);
  for (let member = 0; member < tasks.rows; member++) {
    const from = member * FIGURES;
    if (ofTasks[from + WALL] === 0) continue;
    const to = tasks.group[member] * FIGURES;
    members[tasks.group[member]]++;
    for (let figure = 0; figure <= WALL; figure++) figures[to + figure] += ofTasks[from + figure];
    figures[to + LONGEST_WAIT] = Math.max(figures[to + LONGEST_WAIT], ofTasks[from + LONGEST_WAIT]);
  }
  return { figures, members };
}
