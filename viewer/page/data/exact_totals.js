// Adds up the trace's slices in a range.
import { memo } from '#memo';
import { firstAtLeast, gather, groupRows, rowsWhere, sortRows } from '#data/order';
import { NO_TASK, RUNNING, UNKNOWN, groups, omitted, slices, tasks } from '#data/recording';

/** @typedef {import('#data/filters').Mask} Mask */
/** @typedef {import('#data/recording').Range} Range */

/** A task's or a group's exact figures: one for each state, then these. */
export const TOTAL = UNKNOWN + 1;
export const DELAYS = TOTAL + 1;
export const MEDIAN_DELAY = DELAYS + 1;
export const P99_DELAY = MEDIAN_DELAY + 1;
export const LONGEST_DELAY = P99_DELAY + 1;
export const EXACT_FIGURES = LONGEST_DELAY + 1;

/** By task, for the whole page. */
export function exactRunning() {
  const { rows, start, end, task } = slices;
  const times = new Float64Array(tasks.rows);
  for (let row = 0; row < rows; row++) {
    if (slices.state[row] === RUNNING) times[task[row]] += end[row] - start[row];
  }
  for (let row = 0; row < omitted.rows; row++) {
    if (omitted.state[row] === RUNNING) times[omitted.task[row]] += omitted.time[row];
  }
  return times;
}

/**
 * The scheduling delays of each row of a table together, shortest first, so that a percentile is
 * found by counting and a pass goes through memory in order.
 */
const delaysBy = memo((/** @type {Int32Array} */ rowOf) => {
  const { start, end, task, delay } = slices;
  const lengthOf = (/** @type {number} */ slice) => end[slice] - start[slice];
  const byLength = sortRows(
    rowsWhere(slices.rows, (slice) => delay[slice]),
    lengthOf,
    false,
  );
  const owners = new Int32Array(byLength).map((slice) => rowOf[task[slice]]);
  const { first, rows } = groupRows(owners, tasks.rows);
  gather(byLength, rows);
  return {
    first,
    rows,
    end: new Float64Array(rows).map((slice) => end[slice]),
    length: new Float64Array(rows).map(lengthOf),
  };
});

/**
 * @param {Float64Array} figures By task.
 * @param {Range} range
 * @param {Mask} mask
 */
function addSlices(figures, { from, to }, mask) {
  const { start, end, task, state, delay } = slices;
  for (let row = 0, last = firstAtLeast(start, to); row < last; row++) {
    if (end[row] <= from || !mask[row]) continue;
    const at = task[row] * EXACT_FIGURES;
    figures[at + state[row]] +=
      (end[row] < to ? end[row] : to) - (start[row] > from ? start[row] : from);
    if (end[row] <= to) figures[at + DELAYS] += delay[row];
  }
}

/**
 * A delay counts, whole, in the range in which it ends. Percentiles are by nearest rank, and stay
 * zero where that is a delay which was left out.
 * @param {Float64Array} figures With their counts of delays.
 * @param {Int32Array} rowOf By task: its row of the figures.
 * @param {Range} range
 * @param {Mask} mask
 */
function rankDelays(figures, rowOf, { from, to }, mask) {
  const { first, rows, end, length } = delaysBy(rowOf);
  for (let row = 0, at = 0; at < figures.length; row++, at += EXACT_FIGURES) {
    const count = figures[at + DELAYS];
    const median = Math.ceil(count / 2);
    const p99 = Math.ceil((count * 99) / 100);
    for (let i = first[row + 1] - 1, rank = count; i >= first[row] && rank >= median; i--) {
      if (end[i] <= from || end[i] > to || !mask[rows[i]]) continue;
      if (rank === count) figures[at + LONGEST_DELAY] = length[i];
      if (rank === p99) figures[at + P99_DELAY] = length[i];
      if (rank-- === median) figures[at + MEDIAN_DELAY] = length[i];
    }
  }
}

const storage = memo(() => new Float64Array(tasks.rows * EXACT_FIGURES));

/**
 * Each call spoils the result before.
 * @param {Range} range
 * @param {Mask} mask
 * @param {(task: number) => unknown} countsOmitted Whether the task's left-out slices count.
 */
function addUp(range, mask, countsOmitted) {
  const figures = storage().fill(0);
  addSlices(figures, range, mask);
  for (let row = 0; row < omitted.rows; row++) {
    if (!countsOmitted(omitted.task[row])) continue;
    const at = omitted.task[row] * EXACT_FIGURES;
    figures[at + omitted.state[row]] += omitted.time[row];
    figures[at + DELAYS] += omitted.delays[row];
  }
  for (let task = 0; task < tasks.rows; task++) {
    const at = task * EXACT_FIGURES;
    // Without a total it is not listed. A worker's sleep on its own stack would pass for running.
    if (task === NO_TASK || tasks.thread[task]) continue;
    for (let figure = 0; figure < TOTAL; figure++) figures[at + TOTAL] += figures[at + figure];
  }
  return figures;
}

const itself = memo(() => tasks.group.map((_, task) => task));

/** @type {(...given: Parameters<typeof addUp>) => {figures: Float64Array}} */
export function addUpExactTasks(range, mask, countsOmitted) {
  const figures = addUp(range, mask, countsOmitted);
  rankDelays(figures, itself(), range, mask);
  return { figures };
}

/** @type {(...given: Parameters<typeof addUp>) => {figures: Float64Array, members: Uint32Array}} */
export function addUpExactGroups(range, mask, countsOmitted) {
  const ofTasks = addUp(range, mask, countsOmitted);
  const figures = new Float64Array(groups.rows * EXACT_FIGURES);
  const members = new Uint32Array(groups.rows);
  for (let member = 0; member < tasks.rows; member++) {
    const from = member * EXACT_FIGURES;
    if (ofTasks[from + TOTAL] === 0) continue;
    const to = tasks.group[member] * EXACT_FIGURES;
    members[tasks.group[member]]++;
    for (let figure = 0; figure <= DELAYS; figure++) figures[to + figure] += ofTasks[from + figure];
  }
  rankDelays(figures, tasks.group, range, mask);
  return { figures, members };
}
