// Adds up the sampled allocations.
import { memo } from '#memo';
import { firstAtLeast } from '#data/order';
import { allocations, extent, facts, frees, groups, samples, tasks } from '#data/recording';

/** @typedef {import('#data/filters').Mask} Mask */
/** @typedef {import('#data/recording').Range} Range */

/** By allocation. One that could not be tracked is never live. */
const freed = new Float64Array(allocations.rows).map((_, row) =>
  allocations.everLive[row] ? Infinity : -Infinity,
);
frees.allocation.forEach((row, i) => (freed[row] = frees.time[i]));

/**
 * Counts as Selection::counts_as does.
 * @param {Range} range
 * @param {Mask} mask
 * @param {boolean} live
 * @param {Int32Array} keys By allocation: where in `sums` it is added.
 * @param {Float64Array} sums
 */
export function addUpBytes(range, mask, live, keys, sums) {
  const { start, weight, earlier } = allocations;
  const { from } = range;
  // What happened as the recording ended has the time of its end.
  const to = range.to < extent.to ? range.to : Infinity;
  const withEarlier = live && from <= extent.from;
  const first = withEarlier ? 0 : firstAtLeast(start, from);
  const last = firstAtLeast(start, to);
  let unmasked = 0;
  let recorded = 0;
  for (let row = first; row < last; row++) {
    if ((live && freed[row] < to) || (earlier[row] && !withEarlier)) continue;
    sums[keys[row]] += weight[row] * mask[row];
    unmasked += weight[row];
    recorded += mask[row];
  }
  return { unmasked, recorded };
}

/** The bytes that are live after each allocation and each free that passes. */
export const liveBytes = memo((/** @type {Mask} */ mask) => {
  const { rows, start, weight, everLive } = allocations;
  const time = new Float64Array(rows + frees.rows + 1);
  const value = new Float64Array(time.length);
  time[0] = extent.from;
  let last = 0;
  for (let made = 0, free = 0; made < rows || free < frees.rows;) {
    const isFree = made === rows || frees.time[free] < start[made];
    const at = Math.max(extent.from, isFree ? frees.time[free] : start[made]);
    const row = isFree ? frees.allocation[free++] : made++;
    if (!mask[row] || !everLive[row]) continue;
    const sum = value[last] + (isFree ? -weight[row] : weight[row]);
    if (at > time[last]) time[++last] = at;
    value[last] = sum;
  }
  return { time: time.subarray(0, last + 1), value: value.subarray(0, last + 1), end: extent.to };
});

/** @typedef {{allocated: Float64Array, live: Float64Array}} Memory By task, group or context. */

/**
 * @param {Range} range
 * @param {Mask} mask
 * @param {Int32Array} owner By allocation.
 * @param {number} owners How many there are.
 * @returns {Memory}
 */
export function addUpMemory(range, mask, owner, owners) {
  const [allocated, live] = [false, true].map((isLive) => {
    const sums = new Float64Array(owners);
    addUpBytes(range, mask, isLive, owner, sums);
    return sums;
  });
  return { allocated, live };
}

/** By allocation. Where tasks are merged, it is the task that stands for all of its name. */
const allocatingTasks = memo(() => {
  if (!facts.tasksMerged) return allocations.task;
  const standIn = new Int32Array(groups.rows);
  for (const table of [allocations, samples]) {
    for (const task of table.task) standIn[tasks.group[task]] = task;
  }
  return allocations.task.map((task) => standIn[tasks.group[task]]);
});

/** @type {(range: Range, mask: Mask) => Memory | undefined} Nothing without allocations. */
export const memoryOfTasks = (range, mask) =>
  allocations.rows ? addUpMemory(range, mask, allocatingTasks(), tasks.rows) : undefined;

/** @type {(memory: Memory | undefined, row: number) => boolean} */
export const hasBytes = (memory, row) =>
  memory !== undefined && memory.allocated[row] + memory.live[row] > 0;
