// Hidden at the start of every redraw, so that it lasts only while some view still shows it.
import { byId } from '#dom';
import { clamp } from '#numbers';

const GAP = 14;
const tooltip = byId('tooltip');

/**
 * @param {Node[]} content
 * @param {number} x In the window.
 * @param {number} y
 */
export function showTooltip(content, x, y) {
  tooltip.replaceChildren(...content);
  tooltip.hidden = false;
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const left = x + GAP + width <= innerWidth ? x + GAP : Math.max(0, x - GAP - width);
  const top = clamp(y + GAP, 0, innerHeight - height - 4);
  tooltip.style.translate = `${Math.round(left)}px ${Math.round(top)}px`;
}

export function hideTooltip() {
  tooltip.hidden = true;
}
