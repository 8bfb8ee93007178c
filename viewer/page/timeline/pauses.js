// The times in which nothing was recorded, which would otherwise look idle.
import { fill, write } from '#canvas';
import { firstAtLeast } from '#data/order';
import { pauses } from '#data/recording';
import { NARROWEST_LABEL, edgesOf } from '#timeline/row_lane';

/**
 * @param {import('#canvas').Context} context
 * @param {import('#timeline/view').Scale} scale
 * @param {number} y
 * @param {number} height
 */
export function drawPauses(context, scale, y, height) {
  const last = firstAtLeast(pauses.start, scale.to);
  for (let pause = 0; pause < last; pause++) {
    if (pauses.end[pause] <= scale.from) continue;
    const [left, right] = edgesOf(scale, pauses.start[pause], pauses.end[pause]);
    fill(context, 'notice', Math.round(left), y, Math.max(1, Math.round(right - left)), height);
    if (y === 0 && right - left >= NARROWEST_LABEL) write(context, 'faint', 'paused', left + 4, 12);
  }
}
