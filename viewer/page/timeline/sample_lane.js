// A lane of samples.
import { fill } from '#canvas';
import { timeOf } from '#data/describe';
import { near } from '#data/lanes';
import { facts } from '#data/recording';
import { NARROWEST_LABEL, PaintedLane, edgesOf, labelBlock, taskItem } from '#timeline/row_lane';
import { sampleCard } from '#timeline/sample_card';
import { xOf } from '#timeline/view';

/** @param {number} sample */
export const sampleItem = (sample) => taskItem('sample', sample, () => sampleCard(sample));

export class SampleLane extends PaintedLane {
  /**
   * @param {import('#data/lanes').Lane} lane
   * @param {Uint8Array} paints By sample.
   * @param {(sample: number) => string} caption Neighbours that share one form one block.
   */
  constructor(lane, paints, caption) {
    super(lane, sampleItem, paints);
    this.caption = caption;
  }

  /**
   * @override
   * @type {PaintedLane['draw']}
   */
  draw(context, scale, y, height) {
    super.draw(context, scale, y, height);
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
      const [left, right] = edgesOf(scale, start[i], end[next - 1]);
      const parted = right - left >= (periodWidth < 1 ? NARROWEST_LABEL : 5);
      labelBlock(context, [left, right, y, height], parted, paint, () => caption);
    }
    if (periodWidth < 24) return;
    for (let i = first; i < last; i++) {
      fill(context, 'faint', Math.round(xOf(scale, timeOf(rows[i]))), y + height - 3, 1, 3);
    }
  }
}
