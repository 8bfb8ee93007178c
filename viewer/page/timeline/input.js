// The pointer, the wheel and the keys, on the ruler and the lanes.
import { byId, drag, runKey } from '#dom';
import { clamp } from '#numbers';
import { state, update } from '#store';
import { activateItem, chooseLane, setCursor, stepAcross, stepAlong } from '#timeline/cursor';
import { PADDING } from '#timeline/layout';
import { GUTTER, canvas, lanes, scaleNow, surface } from '#timeline/surface';
import { pan, select, show, timeAt, xOf, zoom } from '#timeline/view';

const EDGE_REACH = 4;
const PIXELS_PER_LINE = 16;

/** @param {MouseEvent} event */
function locate(event) {
  const origin = canvas.getBoundingClientRect();
  const x = event.clientX - origin.left - GUTTER;
  const y = event.clientY - origin.top;
  const scale = scaleNow();
  const place = y < 0 ? undefined : surface.layout.at(y);
  const lane = place?.track.lane(place.key);
  const height = (place?.track.height ?? 0) - 2 * PADDING;
  const pick = () =>
    place && x >= 0 ? lane?.content.pick(scale, x, place.y + PADDING + height - y, height) : null;
  return { x, y, time: timeAt(scale, clamp(x, 0, scale.width)), place, lane, pick };
}

/**
 * The range's other end, if `x` is on one of its edges.
 * @param {number} x
 */
function oppositeEdge(x) {
  if (!state.range || x < 0) return undefined;
  const { from, to } = state.range;
  if (Math.abs(xOf(scaleNow(), to) - x) <= EDGE_REACH) return from;
  return Math.abs(xOf(scaleNow(), from) - x) <= EDGE_REACH ? to : undefined;
}

/** @param {PointerEvent} event */
function onMove(event) {
  if (event.buttons) return;
  const { x, y, place, lane, pick } = locate(event);
  const item = pick();
  surface.anchorY = Math.max(0, y);
  setCursor(
    place && item ? { place, item, pointer: { x: event.clientX, y: event.clientY } } : undefined,
  );
  const onEdge = oppositeEdge(x) !== undefined;
  const overLabel = lane?.choose ? 'pointer' : '';
  byId('tracks').style.cursor = onEdge ? 'ew-resize' : x < 0 ? overLabel : 'crosshair';
  canvas.title = x < 0 && lane ? `${lane.label} ${lane.detail}` : '';
}

/** @param {PointerEvent} press */
function onPress(press) {
  const { x, time, lane, pick } = locate(press);
  if (press.button > 1) return;
  if (x < 0) return drag(press, () => {}, lane?.choose);
  const { from, to, width } = scaleNow();
  const panning = press.shiftKey || press.button === 1;
  const anchor = oppositeEdge(x) ?? time;
  // The middle button would otherwise start the browser's own scrolling.
  if (press.button === 1) press.preventDefault();
  /** @param {PointerEvent} event */
  const move = (event) => {
    setCursor();
    const shift = ((press.clientX - event.clientX) / width) * (to - from);
    if (panning) show(from + shift, to + shift, press);
    else select(anchor, locate(event).time, press);
  };
  drag(press, move, () => {
    const item = pick();
    if (item) item.activate?.();
    else update({ range: null });
  });
}

/** @param {WheelEvent} event */
function onWheel(event) {
  const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : PIXELS_PER_LINE;
  const sideways = Math.abs(event.deltaX) > Math.abs(event.deltaY);
  const delta = (sideways ? event.deltaX : event.deltaY) * unit;
  setCursor();
  if (sideways || event.shiftKey) pan(delta / scaleNow().width);
  else if (event.ctrlKey || event.metaKey || event.target === byId('ruler')) {
    // A pinch comes in small steps and a wheel in large ones.
    zoom(Math.exp(clamp(delta, -40, 40) / 100), locate(event).time);
  } else return;
  event.preventDefault();
}

export function listen() {
  for (const target of [canvas, byId('ruler')]) {
    target.addEventListener('pointerdown', onPress);
    target.addEventListener('pointermove', onMove);
    target.addEventListener('wheel', onWheel, { passive: false });
    target.addEventListener('pointerleave', () => {
      surface.anchorY = 0;
      setCursor();
    });
  }
  lanes.onblur = () => setCursor();
  lanes.onkeydown = (event) =>
    runKey(event, {
      ArrowLeft: () => stepAlong(-1, event.shiftKey),
      ArrowRight: () => stepAlong(1, event.shiftKey),
      ArrowUp: () => stepAcross(-1),
      ArrowDown: () => stepAcross(1),
      Enter: activateItem,
      ' ': chooseLane,
    });
}
