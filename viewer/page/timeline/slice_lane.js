// A lane of the trace's exact slices.
import { fill, write } from '#canvas';
import { toggleTask } from '#store';
import { near } from '#data/lanes';
import { NO_TASK, slices } from '#data/recording';
import { Coverage } from '#timeline/coverage';
import { FADED } from '#timeline/paints';
import { rowAt, rowFrom } from '#timeline/picking';
import { NARROWEST_LABEL } from '#timeline/sample_lane';
import { sliceCard } from '#timeline/slice_card';
import { timeAt, xOf } from '#timeline/view';

/** @typedef {import('#timeline/tracks').Content} Content */

const NARROWEST_EDGED = 6;

/**
 * @param {number} slice
 * @param {number} time Where in it the pointer is.
 * @returns {import('#timeline/tracks').Item}
 */
export function sliceItem(slice, time = slices.start[slice]) {
  const task = slices.task[slice];
  return {
    from: slices.start[slice],
    to: slices.end[slice],
    card: () => sliceCard(slice, time),
    activate: task === NO_TASK ? undefined : () => toggleTask(task),
  };
}

/** @implements {Content} */
export class SliceLane {
  /**
   * @param {import('#data/lanes').Lane} lane
   * @param {Uint8Array} paints By slice.
   * @param {(slice: number) => string} caption
   */
  constructor(lane, paints, caption) {
    this.lane = lane;
    this.paints = paints;
    this.caption = caption;
  }

  /** @type {Content['draw']} */
  draw(context, scale, y, height) {
    new Coverage(scale).add(this.lane, this.paints).draw(context, y, height);
    const { rows, start, end } = this.lane;
    const shortest = timeAt(scale, NARROWEST_EDGED) - scale.from;
    const [first, last] = near(this.lane, scale);
    for (let i = first; i < last; i++) {
      if (end[i] - start[i] < shortest) continue;
      const left = Math.max(0, xOf(scale, start[i]));
      const right = Math.min(scale.width + 1, xOf(scale, end[i]));
      const paint = this.paints[rows[i]];
      // Only between equals: elsewhere the line could cover a slice that is thinner than it.
      if (paint === this.paints[rows[i + 1]])
        fill(context, 'page', Math.round(right) - 1, y, 1, height);
      if (right - left < NARROWEST_LABEL) continue;
      const colour = paint < FADED ? 'ink' : 'faint';
      write(context, colour, this.caption(rows[i]), left + 4, y + height / 2, right - left - 8);
    }
  }

  /** @type {Content['pick']} */
  pick(scale, x, up, height) {
    const slice = rowAt(this.lane, this.paints, scale, x, up, height);
    return slice < 0 ? null : sliceItem(slice, timeAt(scale, x));
  }

  /** @type {Content['step']} */
  step(time, direction) {
    const slice = rowFrom(this.lane, time, direction);
    return slice < 0 ? null : sliceItem(slice);
  }
}
