// One lane for every dropped sample, including those that belong to no worker and no task.
import { fill } from '#canvas';
import { clamp, count } from '#numbers';
import { dropLane, near } from '#data/lanes';
import { samples } from '#data/recording';
import { statePaints } from '#timeline/paints';
import { SampleLane } from '#timeline/sample_lane';
import { xOf } from '#timeline/view';

const lost = dropLane.rows.reduce((sum, sample) => sum + samples.attempts[sample], 0);

class DropLane extends SampleLane {
  /**
   * A drop is drawn at full height however brief it is: the lane is there to find them.
   * @override
   * @type {SampleLane['draw']}
   */
  draw(context, scale, y, height) {
    const [first, last] = near(dropLane, scale);
    for (let i = first, drawn = 0; i < last; i++) {
      const left = Math.max(drawn, Math.floor(xOf(scale, dropLane.start[i])));
      const right = clamp(Math.ceil(xOf(scale, dropLane.end[i])), 0, scale.width);
      if (right <= left) continue;
      fill(context, 'dropped', left, y + 3, right - left, height - 6);
      drawn = right;
    }
  }
}

/** @returns {import('#timeline/tracks').Track} */
export const dropTrack = () => ({
  name: 'drops',
  keys: lost ? [0] : [],
  height: 20,
  pinned: true,
  lane: () => ({
    label: 'dropped',
    detail: count(lost),
    content: new DropLane(dropLane, statePaints, () => ''),
  }),
});
