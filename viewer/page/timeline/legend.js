import { byId, element, swatch } from '#dom';
import { memo } from '#memo';
import { state, toggleGroup, toggleTag } from '#store';
import { dropLane } from '#data/lanes';
import { STATES, dimensions, groups, samples, slices, stalls, tags } from '#data/recording';
import { PAINTS, colouring, groupColour, legendGroups } from '#timeline/paints';

/** @param {string} colour */
const key = (colour) => element('div', {}, swatch(colour), colour);

/**
 * @param {string} name
 * @param {string} colour
 * @param {boolean} pressed
 * @param {() => void} onclick
 */
const filterKey = (name, colour, pressed, onclick) =>
  element(
    'button',
    { onclick, title: `Show only ${name}`, ariaPressed: String(pressed) },
    swatch(colour),
    element('span', {}, name),
  );

/** @param {number} dimension */
function tagKeys(dimension) {
  const { coloured, more } = colouring(dimension);
  /** @type {(tag: number, colour: string) => HTMLElement} */
  const tagKey = (tag, colour) =>
    filterKey(tags.name[tag], colour, state.tags.has(tag), () => toggleTag(tag));
  return [
    ...coloured.map((tag, paint) => tagKey(tag, PAINTS[paint])),
    more ? key('other') : tagKey(dimensions.none[dimension], 'other'),
  ];
}

const states = STATES.filter(
  (_, code) => samples.state.includes(code) || slices.state.includes(code),
);

const KEYS = {
  name: () => [
    ...legendGroups.coloured.map((group) =>
      filterKey(groups.name[group], groupColour(group), group === state.group, () =>
        toggleGroup(group),
      ),
    ),
    ...(legendGroups.more ? [key('other')] : []),
  ],
  task: () => [
    element('div', { className: 'faint' }, 'Colours repeat. Click a task to follow it.'),
  ],
  state: () => [...states, ...(dropLane.rows.length ? ['dropped'] : [])].map(key),
};

/** @type {(...causes: unknown[]) => void} */
const fill = memo(() => {
  const legend = byId('legend');
  const focused = [...legend.children].findIndex((child) => child === document.activeElement);
  if (state.lanes === 'tasks') return legend.replaceChildren(...KEYS.state());
  const keys = state.by < 0 ? KEYS[state.colour]() : tagKeys(state.by);
  legend.replaceChildren(...keys, ...(stalls.rows ? [key('stall')] : []));
  keys[focused]?.focus();
});

export const renderLegend = () =>
  fill(state.lanes, state.colour, state.by, state.group, state.tags);
