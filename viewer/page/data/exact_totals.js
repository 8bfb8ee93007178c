// Adds up the trace's slices in a range.
import { memo } from '#memo';
import { firstAtLeast, gather, groupRows, rowsWhere, sortRows } from '#data/order';
import { NO_TASK, RUNNING, UNKNOWN, omitted, slices, tasks } from '#data/recording';

/** @typedef {import('#data/filters').Mask} Mask */
/** @typedef {import('#data/recording').Range} Range */

/** A task's or a group's exact figures: one for each state, then these. */
export const TOTAL = UNKNOWN + 1;
export const DELAYS = TOTAL + 1;
export const MEDIAN_DELAY = DELAYS + 1;
export const P99_DELAY = MEDIAN_DELAY + 1;
export const LONGEST_DELAY = P99_DELAY + 1;
export const EXACT_FIGURES = LONGEST_DELAY + 1;

// As constants of the module, these are compiled into the loops that read them.
const { start, end, task: owner, state, delay } = slices;
const ofTasks = new Float64Array(slices.rows ? tasks.rows * EXACT_FIGURES : 0);

/** By task, for the whole page. */
export function exactRunning() {
  const times = new Float64Array(tasks.rows);
  for (let row = 0; row < slices.rows; row++) {
    if (state[row] === RUNNING) times[owner[row]] += end[row] - start[row];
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
  const lengthOf = (/** @type {number} */ slice) => end[slice] - start[slice];
  const byLength = sortRows(
    rowsWhere(slices.rows, (slice) => delay[slice]),
    lengthOf,
    false,
  );
  const owners = new Int32Array(byLength).map((slice) => rowOf[owner[slice]]);
  const { first, rows } = groupRows(owners, tasks.rows);
  gather(byLength, rows);
  return {
    first,
    rows,
    ends: new Float64Array(rows).map((slice) => end[slice]),
    length: new Float64Array(rows).map(lengthOf),
  };
});

/**
 * An edge of the range cuts a slice of every task that is alive there, at no predictable row. So
 * the loop has no branch: twice the lesser of two numbers is their sum less their distance.
 * @param {Range} range
 * @param {Mask} mask
 */
function addSlices({ from, to }, mask) {
  const [each, delays] = [EXACT_FIGURES, DELAYS];
  for (let row = 0, last = firstAtLeast(start, to); row < last; row++) {
    const ends = end[row];
    const starts = start[row];
    const twice = ends + to - Math.abs(ends - to) - (starts + from + Math.abs(starts - from));
    const at = owner[row] * each;
    ofTasks[at + state[row]] += (twice + Math.abs(twice)) * 0.25 * mask[row];
    ofTasks[at + delays] += delay[row] & mask[row] & +(ends > from) & +(ends <= to);
  }
}

function addTotals() {
  const { thread } = tasks;
  const [each, total] = [EXACT_FIGURES, TOTAL];
  for (let task = 0, at = 0; task < thread.length; task++, at += each) {
    // A worker's sleep on its own stack would pass for running.
    if (task === NO_TASK || thread[task]) ofTasks.fill(0, at, at + each);
    let sum = 0;
    for (let figure = 0; figure < total; figure++) sum += ofTasks[at + figure];
    ofTasks[at + total] = sum;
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
export function rankDelays(figures, rowOf, { from, to }, mask) {
  const { first, rows, ends, length } = delaysBy(rowOf);
  for (let row = 0, at = 0; at < figures.length; row++, at += EXACT_FIGURES) {
    const count = figures[at + DELAYS];
    if (count === 0) continue;
    const median = Math.ceil(count / 2);
    const p99 = Math.ceil((count * 99) / 100);
    for (let i = first[row + 1] - 1, rank = count; i >= first[row] && rank >= median; i--) {
      if (ends[i] <= from || ends[i] > to || !mask[rows[i]]) continue;
      if (rank === count) figures[at + LONGEST_DELAY] = length[i];
      if (rank === p99) figures[at + P99_DELAY] = length[i];
      if (rank-- === median) figures[at + MEDIAN_DELAY] = length[i];
    }
  }
}

/**
 * By task, without the percentiles. Each call spoils the result before.
 * @param {Range} range
 * @param {Mask} mask
 * @param {(task: number) => unknown} countsOmitted Whether the task's left-out slices count.
 */
export function addUpExact(range, mask, countsOmitted) {
  const figures = ofTasks.fill(0);
  addSlices(range, mask);
  for (let row = 0; row < omitted.rows; row++) {
    if (!countsOmitted(omitted.task[row])) continue;
    const at = omitted.task[row] * EXACT_FIGURES;
    figures[at + omitted.state[row]] += omitted.time[row];
    figures[at + DELAYS] += omitted.delays[row];
  }
  addTotals();
  return figures;
}
