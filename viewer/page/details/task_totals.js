// One task's time and memory, within the range and the other filters.
import { bytes, count, duration } from '#numbers';
import { canBeExact, state } from '#store';
import { allocationMasks, masks, sliceMasks } from '#data/filters';
import { memoryOfTasks } from '#data/heap';
import { near, taskLanes, taskSlices } from '#data/lanes';
import { STATES, UNKNOWN, extent, omitted, samples, slices, tasks } from '#data/recording';
import { weightWithin } from '#data/totals';
import { omittedFilter } from '#details/exact_tables';

/** @typedef {import('#data/recording').Range} Range */
/** @typedef {[term: string, value: string][]} Terms */

const TITLES = STATES.map((name) => name[0].toUpperCase() + name.slice(1));

/**
 * @param {Float64Array} times By state, and then one more.
 * @param {string} other The title of that one.
 * @param {string} all The title of their sum.
 * @returns {Terms}
 */
function timeTerms(times, other, all) {
  const total = times.reduce((sum, time) => sum + time, 0);
  const titles = [...TITLES, other, all];
  return [...times, total].map((time, i) => [titles[i], time ? duration(time) : '']);
}

/** @type {(task: number, range: Range) => Terms} */
function sampledTerms(task, range) {
  const times = new Float64Array(STATES.length + 1);
  const mask = masks(state).forTasks;
  const lane = taskLanes.at(task);
  for (const row of lane.rows.subarray(...near(lane, range))) {
    if (!mask[row] || samples.end[row] <= range.from) continue;
    times[samples.drop[row] ? STATES.length : samples.state[row]] += weightWithin(row, range);
  }
  return timeTerms(times, 'Dropped', 'Wall');
}

/** @type {(task: number, range: Range) => Terms} */
function exactTerms(task, { from, to }) {
  const times = new Float64Array(UNKNOWN + 1);
  let delays = 0;
  const mask = sliceMasks(state).forTasks;
  const lane = taskSlices.at(task);
  for (const row of lane.rows.subarray(...near(lane, { from, to }))) {
    if (!mask[row] || slices.end[row] <= from) continue;
    times[slices.state[row]] += Math.min(to, slices.end[row]) - Math.max(from, slices.start[row]);
    if (slices.end[row] <= to) delays += slices.delay[row];
  }
  const first = omittedFilter(state.group)(task) ? omitted.task.indexOf(task) : -1;
  for (let row = first; omitted.task[row] === task; row++) {
    times[omitted.state[row]] += omitted.time[row];
    delays += omitted.delays[row];
  }
  return [...timeTerms(times, 'Unknown', 'Total'), ['Delays', delays ? count(delays) : '']];
}

/**
 * The figures of the task's row in the table of tasks. Those that are zero are empty.
 * @param {number} task
 * @returns {{exact: boolean, terms: Terms}}
 */
export function totalsOf(task) {
  const range = state.range ?? extent;
  const exact = canBeExact() && state.source === 'trace' && !tasks.thread[task];
  const terms = (exact ? exactTerms : sampledTerms)(task, range);
  const memory = memoryOfTasks(range, allocationMasks(state).forTasks);
  const size = (/** @type {number | undefined} */ sum) => (sum ? bytes(sum) : '');
  terms.push(['Allocated', size(memory?.allocated[task])], ['Live', size(memory?.live[task])]);
  return { exact, terms };
}
