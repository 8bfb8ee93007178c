// Draws any number of samples in a few pixels, losing none: each column of pixels is divided
// among the paints by how much of its time they cover. Zoomed in, that is a row of blocks; zoomed
// out, a stacked graph.
import { contextOf } from '#canvas';
import { element } from '#dom';
import { themed } from '#theme';
import { near } from '#data/lanes';
import { facts, samples } from '#data/recording';
import { BLOCKED, FADED, PAINTS } from '#timeline/paints';
import { timeAt } from '#timeline/view';

/** @typedef {import('#timeline/view').Scale} Scale */

const COUNT = PAINTS.length;
const scratch = element('canvas');

/** @param {string} colour "#rrggbb" */
function pixelOf(colour) {
  const rgb = parseInt(colour.slice(1), 16);
  return 0xff000000 | ((rgb & 0xff) << 16) | (rgb & 0xff00) | (rgb >> 16);
}

/**
 * In pixels. A column that holds only one or two samples would be all noise.
 * @param {Scale} scale
 */
export function columnWidth({ from, to, width }) {
  return (to - from) / width > facts.period ? 3 : 1;
}

export class Coverage {
  #scale;
  #across;
  #amounts;

  /**
   * @param {Scale} scale
   * @param {number} across The width of a column.
   */
  constructor(scale, across = columnWidth(scale)) {
    const width = Math.ceil(scale.width / across);
    this.#scale = { from: scale.from, to: timeAt(scale, width * across), width };
    this.#across = across;
    this.#amounts = new Float64Array(width * COUNT);
  }

  /**
   * @param {import('#data/lanes').Lane} lane
   * @param {Uint8Array} paints By row of the lane's table.
   */
  add(lane, paints) {
    const { from, to, width } = this.#scale;
    const { start, end } = lane;
    const perTime = width / (to - from);
    const merged = lane.sampled && facts.slot !== 0;
    // Blocks get straight edges wherever rounding can lose no sample.
    const snapped = lane.sampled && !merged && facts.period * perTime > 1;
    const [first, last] = near(lane, this.#scale);
    for (let i = first; i < last; i++) {
      let left = (start[i] - from) * perTime;
      let right = (end[i] - from) * perTime;
      if (snapped) {
        left = Math.round(left);
        right = Math.round(right);
      }
      if (left < 0) left = 0;
      if (right > width) right = width;
      const density = merged ? samples.weight[lane.rows[i]] / (end[i] - start[i]) : 1;
      const paint = paints[lane.rows[i]];
      let x = left | 0;
      for (; left < right; left = ++x) {
        this.#amounts[x * COUNT + paint] += ((right < x + 1 ? right : x + 1) - left) * density;
      }
      if (!merged && !snapped && x > 0 && x <= width)
        i = this.#addWithin(x - 1, lane, paints, i + 1) - 1;
    }
    return this;
  }

  /**
   * Adds the rows from `i` on while they lie within one column, as nearly all do when zoomed out,
   * and returns the first that does not.
   * @param {number} x
   * @param {import('#data/lanes').Lane} lane
   * @param {Uint8Array} paints
   * @param {number} i
   */
  #addWithin(x, { rows, start, end }, paints, i) {
    const { from, to, width } = this.#scale;
    const perTime = width / (to - from);
    const [left, right] = [from + x / perTime, from + (x + 1) / perTime];
    if (!(start[i] >= left)) return i;
    const amounts = this.#amounts;
    for (const column = x * COUNT; i < rows.length && end[i] <= right; i++) {
      amounts[column + paints[rows[i]]] += (end[i] - start[i]) * perTime;
    }
    return i;
  }

  /**
   * @param {number} x
   * @param {number} paints How many of them to add up.
   */
  #sum(x, paints) {
    let sum = 0;
    for (let paint = 0; paint < paints; paint++) sum += this.#amounts[x * COUNT + paint];
    return sum;
  }

  /** The most that any column holds, leaving waits out. */
  peak() {
    let peak = 0;
    for (let x = 0; x < this.#scale.width; x++) peak = Math.max(peak, this.#sum(x, FADED + 1));
    return peak;
  }

  /**
   * Fills `column` with the paint of each of its pixels, from the bottom up, and returns how many
   * have one.
   * @param {number} x
   * @param {Uint8Array} column
   * @param {number} capacity What fills a column.
   * @param {number} paints How many of them to show.
   */
  stack(x, column, capacity = 1, paints = COUNT) {
    const height = column.length;
    const perAmount = height / Math.max(capacity, this.#sum(x, paints));
    let filled = 0;
    let exact = 0;
    for (let paint = 0; paint < paints; paint++) {
      const amount = this.#amounts[x * COUNT + paint];
      if (amount < 1e-7) continue;
      exact += amount * perAmount;
      let top = Math.round(exact);
      // One short run in a long recording must still be seen.
      if (filled === 0 && paint < FADED) top = Math.max(top, 3);
      for (top = Math.min(top, height); filled < top;) column[filled++] = paint;
    }
    return filled;
  }

  /**
   * @param {import('#canvas').Context} context
   * @param {number} y
   * @param {number} height
   * @param {number} [capacity]
   * @param {number} [paints]
   */
  draw(context, y, height, capacity, paints) {
    const { width } = this.#scale;
    const image = new ImageData(width, height);
    const pixels = new Int32Array(image.data.buffer);
    const colours = Int32Array.from(PAINTS, (name) => pixelOf(themed(name)));
    const stripe = pixelOf(themed('blocked-stripe'));
    const column = new Uint8Array(height);
    for (let x = 0; x < width; x++) {
      const filled = this.stack(x, column, capacity, paints);
      for (let up = 0; up < filled; up++) {
        // Stripes tell it from the colours of tasks, for those who cannot tell hues apart too.
        const striped = column[up] === BLOCKED && (x * this.#across + height - up) % 9 < 3;
        pixels[(height - 1 - up) * width + x] = striped ? stripe : colours[column[up]];
      }
    }
    if (scratch.width !== width || scratch.height !== height)
      Object.assign(scratch, { width, height });
    contextOf(scratch).putImageData(image, 0, 0);
    context.drawImage(scratch, 0, y, width * this.#across, height);
  }
}
