// The samples of each worker and of each task, laid out for drawing.
import { firstAtLeast, groupRows } from '#data/order';
import { samples, tasks, workers } from '#data/recording';

/**
 * @typedef {object} Lane
 * @property {Uint32Array} rows Samples, by start.
 * @property {Float64Array} start Copies, so that drawing a lane reads memory in order.
 * @property {Float64Array} end
 * @property {number} longest
 */

class Lanes {
  /**
   * @param {Int32Array} laneOf By sample, or -1.
   * @param {number} count
   */
  constructor(laneOf, count) {
    const { first, rows } = groupRows(laneOf, count);
    this.first = first;
    this.rows = rows;
    this.start = new Float64Array(rows.length);
    this.end = new Float64Array(rows.length);
    this.longest = new Float64Array(count);
    this.born = new Float64Array(count).fill(Infinity);
    this.gone = new Float64Array(count);
    for (let lane = 0; lane < count; lane++) {
      for (let i = first[lane]; i < first[lane + 1]; i++) {
        const start = (this.start[i] = samples.start[rows[i]]);
        const end = (this.end[i] = samples.end[rows[i]]);
        this.longest[lane] = Math.max(this.longest[lane], end - start);
        this.born[lane] = Math.min(this.born[lane], start);
        this.gone[lane] = Math.max(this.gone[lane], end);
      }
    }
  }

  /**
   * @param {number} lane
   * @returns {Lane}
   */
  at(lane) {
    const bounds = [this.first[lane], this.first[lane + 1]];
    return {
      rows: this.rows.subarray(...bounds),
      start: this.start.subarray(...bounds),
      end: this.end.subarray(...bounds),
      longest: this.longest[lane],
    };
  }
}

function laneOfDrops() {
  const laneOf = new Int32Array(samples.rows);
  for (let row = 0; row < samples.rows; row++) laneOf[row] = samples.drop[row] ? 0 : -1;
  return new Lanes(laneOf, 1).at(0);
}

export const workerLanes = new Lanes(samples.worker, workers.rows);
export const taskLanes = new Lanes(samples.task, tasks.rows);
export const dropLane = laneOfDrops();

/**
 * Bounds on the lane's indexes that hold all that overlaps the range, and maybe some that ends
 * before it.
 * @param {Lane} lane
 * @param {import('#data/recording').Range} range
 */
export function near(lane, { from, to }) {
  let first = firstAtLeast(lane.start, from - lane.longest);
  const last = firstAtLeast(lane.start, to);
  while (first < last && lane.end[first] <= from) first++;
  return [first, last];
}
