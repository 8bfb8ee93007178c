// A graph for each counter, and one of live memory.
import { fill } from '#canvas';
import { definitions, element, faint } from '#dom';
import { memo } from '#memo';
import { bytes, clamp, duration, figure, moment } from '#numbers';
import { update } from '#store';
import { allocationMasks } from '#data/filters';
import { liveBytes } from '#data/heap';
import { firstAtLeast } from '#data/order';
import { allocations, counters, extent, facts } from '#data/recording';
import { drawPauses } from '#timeline/pauses';
import { timeAt, xOf } from '#timeline/view';

/** @typedef {import('#timeline/tracks').Content} Content */
/** @typedef {import('#timeline/tracks').Track} Track */
/** @typedef {import('#timeline/view').Scale} Scale */
/**
 * Each value holds until the next, and the last until `end`.
 * @typedef {{time: Float64Array, value: Float64Array, end: number}} Series
 */

const HEIGHT = 36;

/**
 * Of its finite values and zero.
 * @param {Series} series
 */
function boundsOf({ value }) {
  let [least, most] = [0, 0];
  for (let i = 0; i < value.length; i++) {
    if (value[i] < least && value[i] > -Infinity) least = value[i];
    if (value[i] > most && value[i] < Infinity) most = value[i];
  }
  return { least, most };
}

/** @implements {Content} */
class Graph {
  /**
   * @param {Series} series
   * @param {ReturnType<typeof boundsOf>} bounds
   * @param {(i: number) => Pick<import('#timeline/tracks').Item, 'card' | 'activate'>} describe
   */
  constructor(series, bounds, describe) {
    this.series = series;
    this.bounds = bounds;
    this.describe = describe;
  }

  /**
   * The least and the greatest finite value in a column of pixels. The indexes are -1 if it has none.
   * @param {Scale} scale
   * @param {number} x
   */
  #extremes(scale, x) {
    const { time, value, end } = this.series;
    const from = timeAt(scale, x);
    const last = from < end ? firstAtLeast(time, timeAt(scale, x + 1)) : 0;
    let [low, high] = [-1, -1];
    for (let i = Math.max(0, firstAtLeast(time, Math.floor(from) + 1) - 1); i < last; i++) {
      if (!Number.isFinite(value[i])) continue;
      if (low < 0 || value[i] < value[low]) low = i;
      if (high < 0 || value[i] > value[high]) high = i;
    }
    return [low, high];
  }

  /** @type {Content['draw']} */
  draw(context, scale, y, height) {
    const { least, most } = this.bounds;
    const yOf = (/** @type {number} */ value) =>
      y + Math.round((1 - (value / 2 - least / 2) / (most / 2 - least / 2 || 1)) * (height - 1));
    const zero = yOf(0);
    for (let x = 0; x < scale.width; x++) {
      const [low, high] = this.#extremes(scale, x);
      if (low < 0) continue;
      const [top, bottom] = [yOf(this.series.value[high]), yOf(this.series.value[low])];
      fill(context, 'graph', x, Math.min(top, zero), 1, Math.abs(zero - top) + 1);
      fill(context, 'accent', x, top, 1, bottom - top + 1);
    }
    drawPauses(context, scale, y, height);
  }

  /** @param {number} i */
  #item(i) {
    const { time, end } = this.series;
    return { from: time[i], to: time[i + 1] ?? end, ...this.describe(i) };
  }

  /**
   * The greatest value near the pointer, so that a spike can be read.
   * @type {Content['pick']}
   */
  pick(scale, x) {
    const [, high] = this.#extremes({ ...scale, width: scale.width / 3 }, (x - 1) / 3);
    if (high >= 0) return this.#item(high);
    const { time, end } = this.series;
    return x < xOf(scale, time[0]) || x > xOf(scale, end) ? null : this.step(timeAt(scale, x), -1);
  }

  /** @type {Content['step']} */
  step(time, direction) {
    const all = this.series.time;
    const i = direction > 0 ? firstAtLeast(all, time) : firstAtLeast(all, Math.floor(time) + 1) - 1;
    return this.#item(clamp(i, 0, all.length - 1));
  }
}

/**
 * @param {string} title
 * @param {string} value
 * @param {Series} series
 * @param {number} i
 */
const valueCard = (title, value, { time, end }, i) => [
  element('h2', {}, title),
  definitions([
    ['Value', value],
    ['From', moment(time[i], 1000)],
    ['For', duration((time[i + 1] ?? end) - time[i])],
  ]),
];

const counterLanes = counters.series.map((series, counter) => {
  const label = counters.name[counter];
  const bounds = boundsOf(series);
  const range = bounds.least ? `${figure(bounds.least)} to` : 'up to';
  const content = new Graph(series, bounds, (i) => ({
    card: () => valueCard(label, String(series.value[i]), series, i),
  }));
  return { label, detail: `${range} ${figure(bounds.most)}`, content };
});

/** @type {Track} */
export const counterTrack = {
  name: 'counters',
  keys: [...counterLanes.keys()],
  height: HEIGHT,
  lane: (counter) => counterLanes[counter],
};

const heapLane = memo((/** @type {Uint8Array} */ mask) => {
  const label = 'live memory';
  const since = facts.from ? ` of what was allocated since ${duration(facts.from)}` : '';
  const series = liveBytes(mask);
  const bounds = boundsOf(series);
  const content = new Graph(series, bounds, (i) => ({
    card: () => [
      ...valueCard(label, bytes(series.value[i]), series, i),
      element('p', {}, faint(`An estimate${since}. Click to see what was live.`)),
    ],
    activate() {
      const to = Math.min(series.time[i + 1] ?? Infinity, series.time[i] + facts.period, extent.to);
      update({ range: { from: extent.from, to }, measure: 'live', tab: 'flame' });
    },
  }));
  return { label, detail: `up to ${bytes(bounds.most)}`, content };
});

/**
 * @param {Readonly<import('#store').State>} state
 * @returns {Track}
 */
export const heapTrack = (state) => ({
  name: 'heap',
  keys: allocations.rows ? [0] : [],
  height: HEIGHT,
  lane: () => heapLane(allocationMasks(state).all),
});
