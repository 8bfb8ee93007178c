// Adds up the sampled allocations.
import { memo } from '#memo';
import { firstAtLeast } from '#data/order';
import { allocations, extent, frees } from '#data/recording';

/** @typedef {import('#data/filters').Mask} Mask */
/** @typedef {import('#data/recording').Range} Range */

/** By allocation. One that could not be tracked is never live. */
const freed = new Float64Array(allocations.rows).map((_, row) =>
  allocations.untracked[row] ? -Infinity : Infinity,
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
export function addUpBytes({ from, to }, mask, live, keys, sums) {
  const { start, weight, earlier } = allocations;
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
  const { rows, start, weight, untracked } = allocations;
  const time = new Float64Array(rows + frees.rows + 1);
  const value = new Float64Array(time.length);
  time[0] = extent.from;
  let last = 0;
  for (let made = 0, free = 0; made < rows || free < frees.rows;) {
    const isFree = made === rows || frees.time[free] < start[made];
    const at = Math.max(extent.from, isFree ? frees.time[free] : start[made]);
    const row = isFree ? frees.allocation[free++] : made++;
    if (!mask[row] || untracked[row]) continue;
    const sum = value[last] + (isFree ? -weight[row] : weight[row]);
    if (at > time[last]) time[++last] = at;
    value[last] = sum;
  }
  return { time: time.subarray(0, last + 1), value: value.subarray(0, last + 1), end: extent.to };
});
