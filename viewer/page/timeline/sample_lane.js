// What every lane of samples does: draw itself, and find the sample under a pointer or a key.
import { fill, write } from '#canvas';
import { clamp } from '#numbers';
import { toggleTask } from '#store';
import { timeOf } from '#data/describe';
import { near } from '#data/lanes';
import { firstAtLeast } from '#data/order';
import { NO_TASK, facts, samples } from '#data/recording';
import { Coverage, columnWidth } from '#timeline/coverage';
import { FADED } from '#timeline/paints';
import { sampleCard } from '#timeline/sample_card';
import { timeAt, xOf } from '#timeline/view';

/** @typedef {import('#canvas').Context} Context */
/** @typedef {import('#timeline/view').Scale} Scale */
/** @typedef {import('#timeline/tracks').Item} Item */
/** @typedef {import('#timeline/tracks').Content} Content */

// In pixels; no less than the widest column.
const REACH = 4;
const NARROWEST_LABEL = 44;

/**
 * @param {number} sample
 * @returns {Item}
 */
export function sampleItem(sample) {
  const task = samples.task[sample];
  return {
    from: samples.start[sample],
    to: samples.end[sample],
    card: () => sampleCard(sample),
    activate: task === NO_TASK ? undefined : () => toggleTask(task),
  };
}

/** @implements {Content} */
export class SampleLane {
  /**
   * @param {import('#data/lanes').Lane} lane
   * @param {Uint8Array} paints By sample.
   * @param {(sample: number) => string} caption Neighbours that share one form one block.
   */
  constructor(lane, paints, caption) {
    this.lane = lane;
    this.paints = paints;
    this.caption = caption;
  }

  /** @type {Content['draw']} */
  draw(context, scale, y, height) {
    new Coverage(scale).add(this.lane, this.paints).draw(context, y, height);
    const [first, last] = near(this.lane, scale);
    // Merged samples overlap, and so form no blocks.
    if (facts.slot || last - first > scale.width) return;
    const { rows, start, end } = this.lane;
    const periodWidth = xOf(scale, scale.from + facts.period);
    for (let i = first, next = i + 1; i < last; i = next++) {
      const caption = this.caption(rows[i]);
      const paint = this.paints[rows[i]];
      const continues = () =>
        start[next] === end[next - 1] &&
        this.paints[rows[next]] === paint &&
        this.caption(rows[next]) === caption;
      while (next < last && continues()) next++;
      const left = Math.max(0, xOf(scale, start[i]));
      const right = Math.min(scale.width + 1, xOf(scale, end[next - 1]));
      if (right - left >= (periodWidth < 1 ? NARROWEST_LABEL : 5))
        fill(context, 'page', Math.round(right) - 1, y, 1, height);
      if (right - left < NARROWEST_LABEL) continue;
      write(
        context,
        paint < FADED ? 'ink' : 'faint',
        caption,
        left + 4,
        y + height / 2,
        right - left - 8,
      );
    }
    if (periodWidth < 24) return;
    for (let i = first; i < last; i++) {
      fill(context, 'faint', Math.round(xOf(scale, timeOf(rows[i]))), y + height - 3, 1, 3);
    }
  }

  /** @type {Content['pick']} */
  pick(scale, x, up, height) {
    const { rows, start, end } = this.lane;
    const across = columnWidth(scale);
    const left = Math.floor(x / across) * across;
    const pixel = { from: timeAt(scale, left), to: timeAt(scale, left + across), width: 1 };
    const column = new Uint8Array(height);
    const filled = new Coverage(pixel, 1).add(this.lane, this.paints).stack(0, column);
    const pointed = filled ? column[clamp(Math.floor(up), 0, filled - 1)] : -1;

    const time = timeAt(scale, x);
    const [first, last] = near(this.lane, {
      from: timeAt(scale, x - REACH),
      to: timeAt(scale, x + REACH),
    });
    let best = -1;
    for (let i = first, least = Infinity; i < last; i++) {
      if (pointed >= 0 && this.paints[rows[i]] !== pointed) continue;
      const distance = Math.max(start[i] - time, time - end[i]);
      if (distance < least) [best, least] = [i, distance];
    }
    return best < 0 ? null : sampleItem(rows[best]);
  }

  /** @type {Content['step']} */
  step(time, direction) {
    const { rows, start } = this.lane;
    const i = direction > 0 ? firstAtLeast(start, time) : firstAtLeast(start, time + 1) - 1;
    return rows.length ? sampleItem(rows[clamp(i, 0, rows.length - 1)]) : null;
  }
}
