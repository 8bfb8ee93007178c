// Finds the row of a lane that a pointer or a key means. Each gives -1 if there is none.
import { clamp } from '#numbers';
import { near } from '#data/lanes';
import { firstAtLeast } from '#data/order';
import { Coverage, columnWidth } from '#timeline/coverage';
import { timeAt } from '#timeline/view';

/** @typedef {import('#data/lanes').Lane} Lane */
/** @typedef {import('#timeline/view').Scale} Scale */

// In pixels; no less than the widest column.
const REACH = 4;

/**
 * @param {Lane} lane
 * @param {Scale} scale
 * @param {number} x
 * @param {(row: number) => boolean} [passes]
 */
export function rowNear(lane, scale, x, passes = () => true) {
  const { rows, start, end } = lane;
  const time = timeAt(scale, x);
  const [first, last] = near(lane, {
    from: timeAt(scale, x - REACH),
    to: timeAt(scale, x + REACH),
  });
  let best = -1;
  for (let i = first, least = Infinity; i < last; i++) {
    if (!passes(rows[i])) continue;
    const distance = Math.max(start[i] - time, time - end[i]);
    if (distance < least) [best, least] = [rows[i], distance];
  }
  return best;
}

/**
 * The nearest row that has the colour which Coverage drew at the point.
 * @param {Lane} lane
 * @param {Uint8Array} paints
 * @param {Scale} scale
 * @param {number} x
 * @param {number} up
 * @param {number} height
 */
export function rowAt(lane, paints, scale, x, up, height) {
  const across = columnWidth(scale);
  const left = Math.floor(x / across) * across;
  const pixel = { from: timeAt(scale, left), to: timeAt(scale, left + across), width: 1 };
  const column = new Uint8Array(height);
  const filled = new Coverage(pixel, 1).add(lane, paints).stack(0, column);
  const pointed = filled ? column[clamp(Math.floor(up), 0, filled - 1)] : -1;
  return rowNear(lane, scale, x, (row) => pointed < 0 || paints[row] === pointed);
}

/**
 * As a Content steps.
 * @param {Lane} lane
 * @param {number} time
 * @param {number} direction
 */
export function rowFrom({ rows, start }, time, direction) {
  const i =
    firstAtLeast(start, direction > 0 ? time : Math.floor(time) + 1) - Number(direction < 0);
  return rows.length ? rows[clamp(i, 0, rows.length - 1)] : -1;
}
