// Gives the canvases the colours and fonts of the style sheets.
import { state, update } from '#store';

const root = document.documentElement;
/** @type {Map<string, string>} */
const known = new Map();

const system = matchMedia('(prefers-color-scheme: dark)');

export const isDark = () => (state.theme === 'system' ? system.matches : state.theme === 'dark');

/** @param {string} name A custom property, without its dashes. */
export function themed(name) {
  let value = known.get(name);
  if (value === undefined) {
    value = getComputedStyle(root).getPropertyValue(`--${name}`).trim();
    known.set(name, value);
  }
  return value;
}

export function mountTheme() {
  system.onchange = () => update();
  return () => {
    const theme = isDark() ? 'dark' : 'light';
    if (root.dataset.theme === theme) return;
    root.dataset.theme = theme;
    known.clear();
  };
}
