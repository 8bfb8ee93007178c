// Moves what the timeline shows, and what it has selected.
import { clamp } from '#numbers';
import { state, update } from '#store';
import { extent, facts, hasTrace, markers } from '#data/recording';

/** @typedef {import('#data/recording').Range} Range */
/** @typedef {Range & {width: number}} Scale A range spread over so many pixels. */

const SHORTEST_VIEW = hasTrace || markers.rows ? 2000 : 4 * facts.period;
// With fewer periods than this in view, a range of a trace may begin and end anywhere.
const FEWEST_SNAPPED = 50;

/**
 * @param {Scale} scale
 * @param {number} time
 */
export const xOf = ({ from, to, width }, time) => ((time - from) / (to - from)) * width;

/**
 * @param {Scale} scale
 * @param {number} x
 */
export const timeAt = ({ from, to, width }, x) => from + (x / width) * (to - from);

/** @param {number} length */
const allowed = (length) => Math.min(extent.to - extent.from, Math.max(length, SHORTEST_VIEW));

/**
 * The nearest view that is allowed.
 * @param {number} from
 * @param {number} to
 */
export function fitted(from, to) {
  const length = allowed(to - from);
  const start = clamp((from + to - length) / 2, extent.from, extent.to - length);
  return length === extent.to - extent.from ? extent : { from: start, to: start + length };
}

/**
 * @param {number} from
 * @param {number} to
 * @param {unknown} [gesture] See update().
 */
export const show = (from, to, gesture) => update({ view: fitted(from, to) }, gesture);

export const showAll = () => update({ view: extent });

/** @param {Range} range Shown with some of its surroundings. */
export const showAround = ({ from, to }) => show(from - (to - from) / 2, to + (to - from) / 2);

export function showRange() {
  if (state.range) show(state.range.from, state.range.to);
}

/**
 * @param {number} factor Above 1 shows more.
 * @param {number} [fixed] The time that stays where it is; by default the middle of what matters.
 */
export function zoom(factor, fixed) {
  const { view, range } = state;
  const about = range && range.to > view.from && range.from < view.to ? range : view;
  fixed ??= clamp((about.from + about.to) / 2, view.from, view.to);
  const length = allowed((view.to - view.from) * factor);
  const from = fixed - ((fixed - view.from) / (view.to - view.from)) * length;
  show(from, from + length, 'moving');
}

/** @param {number} views How far, in widths of the view. */
export function pan(views) {
  const { from, to } = state.view;
  show(from + (to - from) * views, to + (to - from) * views, 'moving');
}

/** @param {Range} range Brought into view, if none of it is. */
export function reveal(range) {
  const { from, to } = state.view;
  if (range.to <= from || range.from >= to) pan((range.from - from) / (to - from) - 0.5);
}

/**
 * Selects what lies between two moments, in either order: whole periods, unless zoomed into a trace.
 * @param {number} one
 * @param {number} other
 * @param {unknown} gesture See update().
 */
export function select(one, other, gesture) {
  const exact = hasTrace && state.view.to - state.view.from < FEWEST_SNAPPED * facts.period;
  const grain = exact ? 1 : facts.period;
  const last = Math.ceil(extent.to / grain);
  const from = clamp(Math.round(Math.min(one, other) / grain), extent.from / grain, last - 1);
  const to = clamp(Math.round(Math.max(one, other) / grain), from + 1, last);
  update({ range: { from: from * grain, to: to * grain } }, gesture);
}
