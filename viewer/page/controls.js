// The toolbars, and the keys that work anywhere.
import { byId, element, runKey } from '#dom';
import { NO_FILTERS, canBeExact, state, update } from '#store';
import { isDark } from '#theme';
import { dropped } from '#data/lanes';
import { allocations, dimensions, facts, markers, slices, stalls } from '#data/recording';
import { removeLastFilter } from '#details/chips';
import { stepFollowedTask } from '#timeline/cursor';
import { pan, showAll, showRange, zoom } from '#timeline/view';

/** @typedef {'lanes' | 'colour' | 'order' | 'tab' | 'measure' | 'source'} Choice */

const search = /** @type {HTMLInputElement} */ (byId('search'));
const allFrames = /** @type {HTMLInputElement} */ (byId('all-frames'));
const grouping = /** @type {HTMLSelectElement} */ (byId('by'));
const help = /** @type {HTMLDialogElement} */ (byId('help'));

const toggleTheme = () => update({ theme: isDark() ? 'light' : 'dark' });
const zoomIn = () => zoom(1 / 1.5);
const zoomOut = () => zoom(1.5);

/** @param {Choice} choice */
function applies(choice) {
  if (choice === 'source') return canBeExact() && (state.tab === 'tasks' || state.tab === 'groups');
  if (choice === 'colour' && state.by >= 0) return false;
  return choice !== (state.lanes === 'workers' ? 'order' : 'colour');
}

/**
 * A row of buttons, of which the one whose value is in the state is pressed.
 * @param {Choice} choice
 */
function mountChoice(choice) {
  const host = /** @type {HTMLElement} */ (document.querySelector(`[data-choice=${choice}]`));
  const buttons = [...host.querySelectorAll('button')];
  /** @param {number} step */
  const move = (step) => {
    const at = buttons.findIndex((button) => button.value === state[choice]);
    const next = buttons[(at + step + buttons.length) % buttons.length];
    next.focus();
    next.click();
  };
  host.onkeydown = (event) =>
    runKey(event, { ArrowLeft: () => move(-1), ArrowRight: () => move(1) });
  for (const button of buttons) button.onclick = () => update({ [choice]: button.value });
  return () => {
    host.hidden = !applies(choice);
    for (const button of buttons) {
      const chosen = button.value === state[choice];
      button[choice === 'tab' ? 'ariaSelected' : 'ariaPressed'] = String(chosen);
      button.tabIndex = chosen ? 0 : -1;
    }
  };
}

/** @type {Record<string, () => void>} */
const KEYS = {
  w: zoomIn,
  '+': zoomIn,
  '=': zoomIn,
  s: zoomOut,
  '-': zoomOut,
  a: () => pan(-0.2),
  d: () => pan(0.2),
  z: showRange,
  0: showAll,
  '[': () => stepFollowedTask(-1),
  ']': () => stepFollowedTask(1),
  t: toggleTheme,
  '/': () => {
    search.focus();
    search.select();
  },
  '?': () => help.showModal(),
  Escape: removeLastFilter,
};

const SEARCH_KEYS = {
  Enter: () => search.blur(),
  Escape: () => {
    search.blur();
    search.value = '';
    update({ search: '' });
  },
};

export function mountControls() {
  const needs = {
    stalls,
    markers,
    dimensions,
    allocations,
    slices,
    losses: { rows: dropped },
    moment: { rows: facts.isMoment },
  };
  for (const [name, table] of Object.entries(needs)) {
    if (!table.rows)
      document.querySelectorAll(`[data-needs=${name}]`).forEach((part) => part.remove());
  }
  const tabs = /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll('[role=tab]'));
  tabs.forEach((tab, i) => (KEYS[i + 1] = () => tab.click()));
  byId('last-tab').textContent = String(Math.min(9, tabs.length));
  if (facts.isMoment) document.querySelector('[value=wall]')?.replaceChildren('All');
  grouping.append(...dimensions.name.map((name) => element('option', {}, name)));
  grouping.onchange = () => update({ by: grouping.selectedIndex - 1, focus: NO_FILTERS.focus });
  /** @type {Choice[]} */
  const choices = ['lanes', 'colour', 'order', 'tab', 'measure', 'source'];
  const renderers = choices.map(mountChoice);
  search.oninput = () => update({ search: search.value.trim() }, 'typing');
  // This and the grouping make another tree, in which the path to a frame means nothing.
  allFrames.onchange = () => update({ allFrames: allFrames.checked, focus: NO_FILTERS.focus });
  byId('theme').onclick = toggleTheme;
  byId('show-help').onclick = () => help.showModal();
  byId('zoom-in').onclick = zoomIn;
  byId('zoom-out').onclick = zoomOut;
  byId('zoom-range').onclick = showRange;
  byId('zoom-all').onclick = showAll;
  addEventListener('keydown', (event) => {
    if (!help.open) runKey(event, event.target === search ? SEARCH_KEYS : KEYS);
  });

  return () => {
    for (const render of renderers) render();
    if (search.value.trim() !== state.search) search.value = state.search;
    allFrames.checked = state.allFrames;
    grouping.selectedIndex = state.by + 1;
    byId('zoom-range').toggleAttribute('disabled', !state.range);
  };
}
