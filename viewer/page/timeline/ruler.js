import { blank, fill, write } from '#canvas';
import { byId } from '#dom';
import { moment } from '#numbers';
import { xOf } from '#timeline/view';

/** @typedef {import('#timeline/view').Scale} Scale */

const HEIGHT = 22;
const LEAST_SPACING = 90;

/** @param {Scale} scale */
export function ticksOf(scale) {
  const least = ((scale.to - scale.from) * LEAST_SPACING) / scale.width;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  const first = Math.ceil(scale.from / step);
  return Array.from({ length: Math.ceil(scale.to / step) - first }, (_, i) => {
    const time = (first + i) * step;
    return { x: Math.round(xOf(scale, time)), label: moment(time, step) };
  });
}

/** @param {Scale} scale */
export function drawRuler(scale) {
  const context = blank(/** @type {HTMLCanvasElement} */ (byId('ruler')), scale.width, HEIGHT);
  for (const { x, label } of ticksOf(scale)) {
    if (x > 0) fill(context, 'line', x, 4, 1, HEIGHT);
    if (x + 5 + context.measureText(label).width > scale.width) break;
    write(context, 'faint', label, x + 5, HEIGHT / 2);
  }
}
