// Drawing in CSS pixels, sharp on any display.
import { themed } from '#theme';

/** @typedef {CanvasRenderingContext2D} Context */

/** @param {HTMLCanvasElement} canvas */
export const contextOf = (canvas) => /** @type {Context} */ (canvas.getContext('2d'));

/**
 * Sizes a canvas and fills it with the page's colour.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function blank(canvas, width, height) {
  const across = Math.round(width * devicePixelRatio);
  const down = Math.round(height * devicePixelRatio);
  if (canvas.width !== across || canvas.height !== down) {
    Object.assign(canvas, { width: across, height: down });
  }
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const context = contextOf(canvas);
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.imageSmoothingEnabled = false;
  context.textBaseline = 'middle';
  context.font = `11.5px ${themed('sans')}`;
  fill(context, 'page', 0, 0, width, height);
  return context;
}

/**
 * @param {Context} context
 * @param {string} colour A name from theme.css.
 * @param {[x: number, y: number, width: number, height: number]} box
 */
export function fill(context, colour, ...box) {
  context.fillStyle = themed(colour);
  context.fillRect(...box);
}

/**
 * Writes as much of the text as fits, and returns the width used.
 * @param {Context} context
 * @param {string} colour
 * @param {string} text
 * @param {number} x
 * @param {number} y Of its middle.
 * @param {number} room
 */
export function write(context, colour, text, x, y, room = Infinity) {
  // No glyph is this narrow, and measuring a name of thousands of characters is slow.
  let shown = text.slice(0, Math.max(0, room / 2));
  let width = context.measureText(shown).width;
  for (let length = shown.length; width > room; width = context.measureText(shown).width) {
    length = Math.min(length - 1, Math.floor((length * room) / width) - 1);
    if (length < 4) return 0;
    shown = `${text.slice(0, length)}…`;
  }
  context.fillStyle = themed(colour);
  context.fillText(shown, x, y + 0.5);
  return width;
}
