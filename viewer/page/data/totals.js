// Adds up the samples in a range.
//
// Samples that start in the range are added whole, in loops that have no branch to mispredict. The
// few that an edge of the range cuts are then put right.
import { memo } from '#memo';
import { dropLane } from '#data/lanes';
import { firstAtLeast } from '#data/order';
import { RUNNING, STATES, samples, tasks } from '#data/recording';

/** @typedef {import('#data/filters').Mask} Mask */
/** @typedef {import('#data/recording').Range} Range */

/**
 * Cuts a sample as clip() in analysis/selection.cpp does. It must overlap the range.
 * @param {number} row
 * @param {Range} range
 */
export function weightWithin(row, { from, to }) {
  const { start, end, weight, open } = samples;
  const length = end[row] - start[row];
  const inside = Math.min(end[row], to) - Math.max(start[row], from);
  if (!open[row]) return (weight[row] / length) * inside;
  return start[row] >= from ? weight[row] - length + inside : inside;
}

/**
 * @param {number} first
 * @param {number} last
 * @param {number} time
 */
function endingAfter(first, last, time) {
  const { end } = samples;
  const rows = [];
  for (let row = first; row < last; row++) if (end[row] > time) rows.push(row);
  return rows;
}

const split = memo((/** @type {Range} */ range) => {
  const first = firstAtLeast(samples.start, range.from);
  const last = firstAtLeast(samples.start, range.to);
  const early = endingAfter(0, first, range.from);
  return { first, last, cut: early.concat(endingAfter(first, last, range.to)) };
});

/**
 * @param {Float64Array} byStack
 * @param {Int32Array} stack
 * @param {number} first
 * @param {number} last
 * @param {Mask} mask
 * @param {number} states A bit for each.
 */
function addWholeToStacks(byStack, stack, first, last, mask, states) {
  const { weight, state, recorded } = samples;
  let unmasked = 0;
  let count = 0;
  for (let row = first; row < last; row++) {
    const wanted = (states >> state[row]) & 1;
    const passes = wanted & mask[row];
    byStack[stack[row]] += weight[row] * passes;
    unmasked += weight[row] * wanted;
    count += recorded[row] * passes;
  }
  return [unmasked, count];
}

/**
 * @param {Range} range
 * @param {Mask} mask
 * @param {'running' | 'waiting' | 'wall'} time
 * @param {Int32Array} stack By sample: where in `byStack` it is added.
 * @param {Float64Array} byStack
 */
export function addUpTime(range, mask, time, stack, byStack) {
  const states = { running: 1 << RUNNING, waiting: ~(1 << RUNNING), wall: ~0 }[time];
  const { first, last, cut } = split(range);
  let [unmasked, recorded] = addWholeToStacks(byStack, stack, first, last, mask, states);
  for (const row of cut) {
    if (!((states >> samples.state[row]) & 1)) continue;
    const change = weightWithin(row, range) - (row < first ? 0 : samples.weight[row]);
    unmasked += change;
    byStack[stack[row]] += change * mask[row];
    if (row < first) recorded += samples.recorded[row] * mask[row];
  }
  return { unmasked, recorded };
}

/** A task's or a group's figures: one for each state, then these. */
export const DROPPED = STATES.length;
export const WALL = DROPPED + 1;
export const LONGEST_WAIT = WALL + 1;
export const FIGURES = LONGEST_WAIT + 1;

/** By sample: the figure that it adds to. */
const figureOf = samples.state.slice();
for (const row of dropLane.rows) figureOf[row] = DROPPED;

/**
 * @param {Float64Array} figures
 * @param {Int32Array} owner
 * @param {number} first
 * @param {number} last
 * @param {Mask} mask
 * @param {number} to
 */
function addWholeToStates(figures, owner, first, last, mask, to) {
  const { start, end, weight, open } = samples;
  const figure = figureOf;
  for (let row = first; row < last; row++) {
    const at = owner[row] * FIGURES;
    figures[at + figure[row]] += weight[row] * mask[row];
    // Only an open sample is known to be one unbroken wait.
    const wait = (end[row] - start[row]) * (open[row] & mask[row]);
    if (wait > figures[at + LONGEST_WAIT] && end[row] <= to) figures[at + LONGEST_WAIT] = wait;
  }
}

export const taskFigures = () => new Float64Array(tasks.rows * FIGURES);

/**
 * @param {Range} range
 * @param {Mask} mask
 * @param {Int32Array} owner By sample: its task or its context.
 * @param {Float64Array} figures FIGURES for each owner. It is overwritten and returned.
 */
export function addUpStates(range, mask, owner, figures) {
  const { start, end, weight, open } = samples;
  const { first, last, cut } = split(range);
  addWholeToStates(figures.fill(0), owner, first, last, mask, range.to);
  for (const row of cut) {
    if (!mask[row]) continue;
    const at = owner[row] * FIGURES;
    figures[at + figureOf[row]] += weightWithin(row, range) - (row < first ? 0 : weight[row]);
    const wait = (Math.min(end[row], range.to) - Math.max(start[row], range.from)) * open[row];
    figures[at + LONGEST_WAIT] = Math.max(figures[at + LONGEST_WAIT], wait);
  }
  for (let at = 0; at < figures.length; at += FIGURES) {
    let wall = 0;
    for (let figure = 0; figure < WALL; figure++) wall += figures[at + figure];
    figures[at + WALL] = wall;
  }
  return figures;
}

/** @type {(range: Range, mask: Mask, figures: Float64Array) => Float64Array} */
export const addUpTasks = (range, mask, figures) => addUpStates(range, mask, samples.task, figures);
