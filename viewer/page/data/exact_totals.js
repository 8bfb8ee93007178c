// Adds up the trace's slices in a range.
import { memo } from '#memo';
import { firstAtLeast, rowsWhere, sortRows } from '#data/order';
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

/** The scheduling delays, shortest first, so that a percentile is found by counting. */
const delays = memo(() => {
  const { start, end, task, delay } = slices;
  const lengthOf = (/** @type {number} */ row) => end[row] - start[row];
  const ready = rowsWhere(slices.rows, (row) => delay[row]);
  const rows = sortRows(ready, lengthOf, false);
  // Copies, so that a pass reads memory in order.
  const copies = {
    rows,
    end: new Float64Array(rows.length),
    length: new Float64Array(rows.length),
    task: new Int32Array(rows.length),
  };
  rows.forEach((row, i) => {
    copies.end[i] = end[row];
    copies.length[i] = lengthOf(row);
    copies.task[i] = task[row];
  });
  return copies;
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
    if (delay[row] && end[row] <= to) figures[at + DELAYS]++;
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
  const { rows, end, length, task } = delays();
  const longer = new Uint32Array(figures.length / EXACT_FIGURES);
  for (let i = rows.length - 1; i >= 0; i--) {
    if (end[i] <= from || end[i] > to || !mask[rows[i]]) continue;
    const row = rowOf[task[i]];
    const at = row * EXACT_FIGURES;
    const count = figures[at + DELAYS];
    const rank = count - longer[row]++;
    if (rank === count) figures[at + LONGEST_DELAY] = length[i];
    if (rank * 100 >= count * 99 && (rank - 1) * 100 < count * 99)
      figures[at + P99_DELAY] = length[i];
    if (rank === (count + 1) >>> 1) figures[at + MEDIAN_DELAY] = length[i];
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
