// What every lane of samples does: draw itself, and find the sample under a pointer or a key.
import { fill, write } from '#canvas';
import { toggleTask } from '#store';
import { timeOf } from '#data/describe';
import { near } from '#data/lanes';
import { NO_TASK, facts, samples } from '#data/recording';
import { Coverage } from '#timeline/coverage';
import { FADED } from '#timeline/paints';
import { rowAt, rowFrom } from '#timeline/picking';
import { sampleCard } from '#timeline/sample_card';
import { xOf } from '#timeline/view';

/** @typedef {import('#canvas').Context} Context */
/** @typedef {import('#timeline/view').Scale} Scale */
/** @typedef {import('#timeline/tracks').Item} Item */
/** @typedef {import('#timeline/tracks').Content} Content */

export const NARROWEST_LABEL = 44;
const LOWEST_LABEL = 12;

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
      if (right - left < NARROWEST_LABEL || height < LOWEST_LABEL) continue;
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
    const sample = rowAt(this.lane, this.paints, scale, x, up, height);
    return sample < 0 ? null : sampleItem(sample);
  }

  /** @type {Content['step']} */
  step(time, direction) {
    const sample = rowFrom(this.lane, time, direction);
    return sample < 0 ? null : sampleItem(sample);
  }
}
