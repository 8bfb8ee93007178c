// The samples and slices of each worker and of each task, laid out for drawing.
import { firstAtLeast, groupRows } from '#data/order';
import {
  STATES,
  allocations,
  drops,
  omitted,
  samples,
  slices,
  stalls,
  tasks,
  workers,
} from '#data/recording';

/**
 * @typedef {object} Lane
 * @property {Uint32Array} rows Of its table, by start.
 * @property {Float64Array} start Copies, so that drawing a lane reads memory in order.
 * @property {Float64Array} end
 * @property {number} longest
 * @property {boolean} sampled Its rows are samples, and so cover whole periods.
 */

/**
 * @param {{start: Float64Array, end: Float64Array}} table
 * @param {Uint32Array} rows
 * @returns {Lane}
 */
function makeLane(table, rows) {
  const [start, end] = [new Float64Array(rows.length), new Float64Array(rows.length)];
  const { start: starts, end: ends } = table;
  let longest = 0;
  for (let i = 0; i < rows.length; i++) {
    start[i] = starts[rows[i]];
    end[i] = ends[rows[i]];
    if (end[i] - start[i] > longest) longest = end[i] - start[i];
  }
  return { rows, start, end, longest, sampled: table === samples };
}

export class Lanes {
  #table;
  #first;
  #rows;
  /** @type {Map<number, Lane>} Of 100,000 tasks, few are ever drawn. */
  #made = new Map();

  /**
   * @param {{start: Float64Array, end: Float64Array}} table
   * @param {Int32Array} laneOf By row, or -1.
   * @param {number} count
   */
  constructor(table, laneOf, count) {
    const { first, rows } = groupRows(laneOf, count);
    this.#table = table;
    this.#first = first;
    this.#rows = rows;
  }

  /** @param {number} lane */
  has(lane) {
    return this.#first[lane + 1] > this.#first[lane];
  }

  /**
   * @param {number} lane
   * @returns {Lane}
   */
  at(lane) {
    let made = this.#made.get(lane);
    if (!made) {
      made = makeLane(this.#table, this.#rows.subarray(this.#first[lane], this.#first[lane + 1]));
      this.#made.set(lane, made);
    }
    return made;
  }
}

function droppedRows() {
  const { drop } = samples;
  const rows = [];
  for (let row = 0; row < drop.length; row++) if (drop[row]) rows.push(row);
  return Uint32Array.from(rows);
}

export const workerLanes = new Lanes(samples, samples.worker, workers.rows);
export const taskLanes = new Lanes(samples, samples.task, tasks.rows);
export const dropLane = makeLane(samples, droppedRows());
export const workerSlices = new Lanes(slices, slices.worker, workers.rows);
export const taskSlices = new Lanes(slices, slices.task, tasks.rows);
export const workerStalls = new Lanes(stalls, stalls.worker, workers.rows);

/** How many samples were dropped. */
export const dropped =
  dropLane.rows.reduce((sum, sample) => sum + samples.attempts[sample], 0) +
  drops.unplaced.reduce((sum, unplaced) => sum + unplaced, 0);

const hasOtherRows = new Uint8Array(tasks.rows);
for (const table of [omitted, allocations]) for (const task of table.task) hasOtherRows[task] = 1;

/**
 * A task that is only named, as another's parent or waker, has no samples, slices or allocations.
 * @param {number} task
 */
export const wasSeen = (task) =>
  taskLanes.has(task) || taskSlices.has(task) || hasOtherRows[task] > 0;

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

/** The states that some sample is in. */
export const sampledStates = STATES.filter((_, code) => samples.state.includes(code));
