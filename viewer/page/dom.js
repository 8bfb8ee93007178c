// Builds elements. Strings become text nodes, so no name from a recording is ever parsed as markup.

/** @typedef {Node | string} Child */

/** @param {string} id */
export function byId(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has no element ${id}`);
  return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {Child[]} children
 */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** @param {string} text */
export const faint = (text) => element('span', { className: 'faint' }, text);

/**
 * @param {string} text
 * @param {() => void} onclick
 */
export const link = (text, onclick) => element('button', { className: 'link', onclick }, text);

/** @param {string} text Shown with a button that puts it on the clipboard. */
export function copyable(text) {
  const value = element('span', {}, text);
  const button = link('Copy', () => {
    // The newer navigator.clipboard is missing from a page that came by plain HTTP.
    getSelection()?.selectAllChildren(value);
    if (document.execCommand('copy')) button.textContent = 'Copied';
  });
  return text && element('span', { className: 'copyable' }, value, button);
}

/** @param {string} colour A name from theme.css. */
export function swatch(colour) {
  const made = element('i', { className: 'swatch' });
  made.style.background = `var(--${colour})`;
  return made;
}

/** @param {[colour: string, share: number][]} parts */
export function meter(parts) {
  const pieces = parts
    .filter(([, share]) => share > 0)
    .map(([colour, share]) => {
      const piece = element('i');
      piece.style.background = `var(--${colour})`;
      piece.style.width = `${share * 100}%`;
      return piece;
    });
  return element('div', { className: 'meter' }, ...pieces);
}

/**
 * Terms whose value is empty are left out.
 * @param {(readonly [term: string, value: Child])[]} pairs
 */
export function definitions(pairs) {
  const items = pairs.flatMap(([term, value]) =>
    value ? [element('dt', {}, term), element('dd', {}, value)] : [],
  );
  return element('dl', {}, ...items);
}

/**
 * @param {string} text
 * @param {string} search
 * @returns {Child[]}
 */
export function highlighted(text, search) {
  const at = search ? text.toLowerCase().indexOf(search.toLowerCase()) : -1;
  if (at < 0) return [text];
  const end = at + search.length;
  return [text.slice(0, at), element('mark', {}, text.slice(at, end)), text.slice(end)];
}

/**
 * Follows a pressed pointer until it is released, wherever it goes.
 * @param {PointerEvent} press
 * @param {(event: PointerEvent) => void} move Not called until the pointer has clearly moved.
 * @param {() => void} [click] Called if it never did.
 */
export function drag(press, move, click) {
  const done = new AbortController();
  const options = { signal: done.signal };
  let moved = false;
  /** @param {PointerEvent} event */
  const follow = (event) => {
    moved ||= Math.hypot(event.clientX - press.clientX, event.clientY - press.clientY) > 3;
    if (moved) move(event);
  };
  const release = () => {
    done.abort();
    if (!moved) click?.();
  };
  addEventListener('pointermove', follow, options);
  addEventListener('pointerup', release, options);
  addEventListener('pointercancel', () => done.abort(), options);
}

/**
 * Runs the action named by the event's key. The browser keeps its own shortcuts.
 * @param {KeyboardEvent} event
 * @param {Record<string, () => void>} actions
 */
export function runKey(event, actions) {
  const action = actions[event.key.length === 1 ? event.key.toLowerCase() : event.key];
  const modified = (event.ctrlKey || event.altKey) && !event.getModifierState('AltGraph');
  if (!action || modified || event.metaKey || event.defaultPrevented) return;
  event.preventDefault();
  action();
}
