// A lane of the trace's exact slices.
import { near } from '#data/lanes';
import { slices } from '#data/recording';
import { PaintedLane, edgesOf, labelBlock, taskItem } from '#timeline/row_lane';
import { sliceCard } from '#timeline/slice_card';
import { timeAt } from '#timeline/view';

const NARROWEST_EDGED = 6;

/**
 * @param {number} slice
 * @param {number} time Where in it the pointer is.
 */
export const sliceItem = (slice, time = slices.start[slice]) =>
  taskItem('slice', slice, () => sliceCard(slice, time));

export class SliceLane extends PaintedLane {
  /**
   * @param {import('#data/lanes').Lane} lane
   * @param {Uint8Array} paints By slice.
   * @param {(slice: number) => string} caption
   */
  constructor(lane, paints, caption) {
    super(lane, sliceItem, paints);
    this.caption = caption;
  }

  /**
   * @override
   * @type {PaintedLane['draw']}
   */
  draw(context, scale, y, height) {
    super.draw(context, scale, y, height);
    const { rows, start, end } = this.lane;
    const shortest = timeAt(scale, NARROWEST_EDGED) - scale.from;
    if (this.lane.longest < shortest) return;
    const [first, last] = near(this.lane, scale);
    for (let i = first; i < last; i++) {
      if (end[i] - start[i] < shortest) continue;
      const [left, right] = edgesOf(scale, start[i], end[i]);
      const paint = this.paints[rows[i]];
      // Only between equals: elsewhere the line could cover a slice that is thinner than it.
      const parted = paint === this.paints[rows[i + 1]];
      labelBlock(context, [left, right, y, height], parted, paint, () => this.caption(rows[i]));
    }
  }
}
