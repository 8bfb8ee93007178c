// The samples and slices of each worker and of each task, laid out for drawing.
import { firstAtLeast, groupRows } from '#data/order';
import { omitted, samples, slices, stalls, tasks, workers } from '#data/recording';

/**
 * @typedef {object} Lane
 * @property {Uint32Array} rows Of its table, by start.
 * @property {Float64Array} start Copies, so that drawing a lane reads memory in order.
 * @property {Float64Array} end
 * @property {number} longest
 * @property {boolean} sampled Its rows are samples, and so cover whole periods.
 */

export class Lanes {
  /**
   * @param {{start: Float64Array, end: Float64Array}} table
   * @param {Int32Array} laneOf By row, or -1.
   * @param {number} count
   */
  constructor(table, laneOf, count) {
    const { first, rows } = groupRows(laneOf, count);
    this.sampled = table === samples;
    this.first = first;
    this.rows = rows;
    this.start = new Float64Array(rows.length);
    this.end = new Float64Array(rows.length);
    this.longest = new Float64Array(count);
    this.born = new Float64Array(count).fill(Infinity);
    this.gone = new Float64Array(count);
    for (let lane = 0; lane < count; lane++) {
      for (let i = first[lane]; i < first[lane + 1]; i++) {
        const start = (this.start[i] = table.start[rows[i]]);
        const end = (this.end[i] = table.end[rows[i]]);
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
      sampled: this.sampled,
    };
  }
}

function laneOfDrops() {
  const laneOf = new Int32Array(samples.rows);
  for (let row = 0; row < samples.rows; row++) laneOf[row] = samples.drop[row] ? 0 : -1;
  return new Lanes(samples, laneOf, 1).at(0);
}

export const workerLanes = new Lanes(samples, samples.worker, workers.rows);
export const taskLanes = new Lanes(samples, samples.task, tasks.rows);
export const dropLane = laneOfDrops();
export const workerSlices = new Lanes(slices, slices.worker, workers.rows);
export const taskSlices = new Lanes(slices, slices.task, tasks.rows);
export const workerStalls = new Lanes(stalls, stalls.worker, workers.rows);

const hasOmitted = new Uint8Array(tasks.rows);
for (const task of omitted.task) hasOmitted[task] = 1;

/**
 * A task that is only named, as another's parent or waker, has no samples or slices.
 * @param {number} task
 */
export const wasSeen = (task) =>
  taskLanes.gone[task] > 0 || taskSlices.gone[task] > 0 || hasOmitted[task] > 0;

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
