// The one item that the pointer or the keyboard is on.
import { byId } from '#dom';
import { clamp } from '#numbers';
import { state, update } from '#store';
import { showTooltip } from '#tooltip';
import { taskLanes, taskSlices } from '#data/lanes';
import { samples, slices } from '#data/recording';
import { sampleItem } from '#timeline/sample_lane';
import { sliceItem } from '#timeline/slice_lane';
import { GUTTER, canvas, lanes, scaleNow, scroller, surface } from '#timeline/surface';
import { reveal, select, xOf } from '#timeline/view';

/** @typedef {import('#timeline/layout').Place} Place */
/** @typedef {import('#timeline/tracks').Item} Item */
/** @typedef {{place: Place, item: Item, pointer?: {x: number, y: number}}} Cursor */

// Zoomed out, a key moves at least this many pixels.
const STRIDE = 8;

/** @type {Cursor | undefined} */
let cursor;
/** @type {Item | undefined} Where a range that the keys are extending began. */
let rangeStart;

/** @param {Cursor} [next] */
export function setCursor(next) {
  if (cursor || next) update();
  cursor = next;
  rangeStart = undefined;
}

/**
 * @param {Place | undefined} place
 * @param {Item | null | undefined} item
 */
function moveTo(place, item) {
  if (!place || !item) return;
  setCursor({ place, item });
  reveal(item);
  revealLane(place);
}

/** @param {Place} place Scrolled into view. */
export function revealLane(place) {
  if (place.track.pinned) return;
  const { scrolled, height, pinnedTop } = surface.layout;
  const top = scrolled + place.y;
  scroller.reveal(top, top + place.track.height + height - pinnedTop);
}

const placeNow = () => cursor && surface.layout.find(cursor.place);

/** @param {Place} place */
const laneAt = ({ track, key }) => track.lane(key);

function enter() {
  const { layout } = surface;
  const place = layout.tracks.flatMap((track) => layout.visible(track))[0];
  moveTo(place, place && laneAt(place).content.step(state.view.from, 1));
}

/**
 * @param {number} direction
 * @param {boolean} extend Whether the range grows to cover the move.
 */
export function stepAlong(direction, extend) {
  const place = placeNow();
  if (!cursor || !place) return enter();
  const { from, to, width } = scaleNow();
  const start = rangeStart ?? cursor.item;
  const time = cursor.item.from + (direction * STRIDE * (to - from)) / width;
  const item = laneAt(place).content.step(time, direction);
  moveTo(place, item);
  if (!extend || !item) return;
  rangeStart = start;
  select(Math.min(start.from, item.from), Math.max(start.to, item.to), start);
}

/** @param {number} direction */
export function stepAcross(direction) {
  const place = placeNow();
  if (!cursor || !place) return enter();
  const next = surface.layout.neighbour(place, direction);
  if (!next) return;
  const { content } = laneAt(next);
  const time = Math.max(cursor.item.from, state.view.from);
  const earlier = content.step(time, -1);
  moveTo(next, earlier && earlier.to > state.view.from ? earlier : content.step(time, 1));
}

export const activateItem = () => cursor?.item.activate?.();

export function chooseLane() {
  const place = placeNow();
  if (place) laneAt(place).choose?.();
}

/**
 * The samples at which a task changes its state or its worker.
 * @param {number} task
 */
function changesOf(task) {
  const { rows, start, end } = taskLanes.at(task);
  const { state: stateOf, worker } = samples;
  return rows.filter(
    (row, i) =>
      i === 0 ||
      start[i] !== end[i - 1] ||
      stateOf[row] !== stateOf[rows[i - 1]] ||
      worker[row] !== worker[rows[i - 1]],
  );
}

/**
 * Goes to where the followed task next changes its state or its worker.
 * @param {number} direction
 */
export function stepFollowedTask(direction) {
  if (state.task < 0) return;
  const traced = taskSlices.at(state.task).rows;
  const [changes, { start }, itemOf] = traced.length
    ? [traced.slice(), slices, sliceItem]
    : [changesOf(state.task), samples, sampleItem];
  if (direction < 0) changes.reverse();
  const time = cursor?.item.from ?? (direction > 0 ? state.view.from - 1 : state.view.to);
  const next = changes.find((row) => (start[row] - time) * direction > 0);
  if (next === undefined) return;
  lanes.focus();
  moveTo(surface.layout.find({ track: { name: 'followed' }, key: state.task }), itemOf(next));
}

export function renderCursor() {
  const mark = byId('cursor');
  const place = placeNow();
  const scale = scaleNow();
  const { pinnedTop } = surface.layout;
  const inView =
    cursor &&
    place &&
    cursor.item.to > scale.from &&
    cursor.item.from < scale.to &&
    place.y > -place.track.height &&
    (place.track.pinned || place.y < pinnedTop);
  mark.hidden = !inView;
  if (!cursor || !inView) return;
  const left = clamp(xOf(scale, cursor.item.from), -2, scale.width);
  const right = clamp(xOf(scale, cursor.item.to), 0, scale.width + 2);
  Object.assign(mark.style, {
    left: `${left - 1}px`,
    width: `${right - left + 2}px`,
    top: `${lanes.offsetTop + place.y}px`,
    height: `${place.track.height}px`,
  });
  const origin = canvas.getBoundingClientRect();
  const { x, y } = cursor.pointer ?? {
    x: origin.left + GUTTER + left,
    y: origin.top + place.y + place.track.height - 8,
  };
  showTooltip(cursor.item.card(), x, y);
}
