// Draws the tracks and the selected range.
import { blank, fill, write } from '#canvas';
import { byId } from '#dom';
import { memo } from '#memo';
import { clamp, counted, duration } from '#numbers';
import { state } from '#store';
import { isDark } from '#theme';
import { renderCursor } from '#timeline/cursor';
import { listen } from '#timeline/input';
import { PADDING, heightOf } from '#timeline/layout';
import { mountOverview } from '#timeline/overview';
import { drawPauses } from '#timeline/pauses';
import { drawRuler, ticksOf } from '#timeline/ruler';
import { GUTTER, canvas, layOut, scaleNow, scroller, surface } from '#timeline/surface';
import { tracksFor } from '#timeline/tracks';
import { xOf } from '#timeline/view';

/** @typedef {import('#canvas').Context} Context */
/** @typedef {import('#timeline/tracks').Track} Track */

const MARGIN = 12;
/** @type {(keyof typeof state)[]} */
const DRAWN = [
  'view',
  'workers',
  'task',
  'group',
  'tags',
  'search',
  'marker',
  'by',
  'allFrames',
  'lanes',
  'colour',
  'order',
];

/**
 * @param {Context} context
 * @param {import('#timeline/tracks').Lane} lane
 * @param {number} y
 * @param {number} height
 */
function drawLabel(context, lane, y, height) {
  const middle = y + height / 2;
  let x = MARGIN - GUTTER;
  if (lane.chosen) fill(context, 'chosen', -GUTTER, y, GUTTER - 1, height);
  if (lane.colour) {
    fill(context, lane.colour, x, middle - 4, 8, 8);
    x += 14;
  }
  const keptForDetail = Math.min(64, context.measureText(lane.detail).width + 6);
  x += write(
    context,
    lane.chosen ? 'accent' : 'text',
    lane.label,
    x,
    middle,
    -x - 8 - keptForDetail,
  );
  write(context, 'faint', lane.detail, x + 6, middle, -x - 12);
}

/**
 * @param {Context} context
 * @param {Track} track
 */
function drawTrack(context, track) {
  const scale = scaleNow();
  const shown = surface.layout.visible(track).map(({ key, y }) => ({ lane: track.lane(key), y }));
  for (const { lane, y } of shown) drawLabel(context, lane, y, track.height);
  context.save();
  context.beginPath();
  context.rect(0, 0, scale.width, scroller.height);
  context.clip();
  for (const { lane, y } of shown) {
    lane.content.draw(context, scale, y + PADDING, track.height - 2 * PADDING);
  }
  track.overlay?.(context, scale, surface.layout.topOf(track));
  context.restore();
}

/** @type {(...causes: unknown[]) => void} */
const draw = memo(() => {
  const { width, height } = scroller;
  const { scrolling, pinned, pinnedTop } = surface.layout;
  const context = blank(canvas, width, height);
  context.translate(GUTTER, 0);
  drawPauses(context, scaleNow(), 0, height);
  for (const { x } of ticksOf(scaleNow())) fill(context, 'grid', x, 0, 1, height);
  for (const track of scrolling) drawTrack(context, track);
  if (heightOf(scrolling) === 0) {
    const words =
      state.lanes === 'tasks' ? 'No task here passes the filters' : 'No worker was sampled';
    write(context, 'faint', words, MARGIN, Math.min(24, pinnedTop / 2));
  }
  if (pinnedTop < height) {
    fill(context, 'page', -GUTTER, pinnedTop, width, height);
    fill(context, 'line', -GUTTER, pinnedTop - 1, width, 1);
  }
  for (const track of pinned) drawTrack(context, track);
  fill(context, 'line', -1, 0, 1, height);
  drawRuler(scaleNow());

  const shown = duration(state.view.to - state.view.from);
  const tasks = state.lanes === 'tasks' ? `${counted(scrolling[0].keys.length, 'lane')} in ` : '';
  byId('shown').textContent = tasks ? tasks + shown : `Showing ${shown}`;
});

function renderRange() {
  const scale = scaleNow();
  const mark = byId('range');
  byId('marks').style.width = `${scale.width}px`;
  mark.hidden = !state.range;
  if (!state.range) return;
  const { from, to } = state.range;
  const left = clamp(xOf(scale, from), -60, scale.width + 60);
  mark.style.left = `${left}px`;
  mark.style.width = `${clamp(xOf(scale, to), -60, scale.width + 60) - left}px`;
  mark.children[0].textContent = duration(to - from);
}

export function mountTimeline() {
  const renderOverview = mountOverview();
  listen();
  return () => {
    layOut(tracksFor(state));
    // What only the details depend on is left out, so that dragging a range redraws no lane.
    const causes = DRAWN.map((key) => state[key]);
    draw(...causes, isDark(), scroller.top, scroller.width, scroller.height, devicePixelRatio);
    renderOverview();
    renderRange();
    renderCursor();
  };
}
