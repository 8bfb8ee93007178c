// A key for every colour that the lanes can have.
import { byId, element, swatch } from '#dom';
import { memo } from '#memo';
import { state, toggleGroup, toggleTag } from '#store';
import { dropLane, sampledStates } from '#data/lanes';
import {
  STATES,
  UNKNOWN,
  dimensions,
  facts,
  groups,
  hasTrace,
  pauses,
  samples,
  slices,
  stalls,
  tags,
} from '#data/recording';
import { PAINTS, colouring, groupColour, legendGroups } from '#timeline/paints';

/** @param {string} colour */
function key(colour, name = colour) {
  const sign = swatch(colour);
  sign.classList.toggle('striped', colour === 'blocked');
  return element('div', {}, sign, name);
}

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
  (name, code) => sampledStates.includes(name) || slices.state.includes(code),
);
const anyBlocked = samples.blocked.includes(1);
const anyUnknown = slices.state.includes(UNKNOWN);

/**
 * For the colours that do not depend on the choice of colouring.
 * @param {boolean} ofWorkers
 */
function fixedKeys(ofWorkers) {
  /** @type {[unknown, string, string][]} */
  const all = [
    [states.includes('sleeping'), 'sleeping', 'sleeping'],
    [anyBlocked, 'blocked', 'blocked in a call'],
    [hasTrace, 'thread', 'own stack'],
    [ofWorkers && stalls.rows, 'stall', 'stall'],
    [dropLane.rows.length || (hasTrace && facts.lostEvents), 'dropped', 'dropped'],
    [pauses.rows, 'notice', 'paused'],
    [!ofWorkers && anyUnknown, 'faded-wait', 'unknown'],
    [true, 'faded', 'filtered out'],
  ];
  return all.filter(([occurs]) => occurs).map(([, colour, name]) => key(colour, name));
}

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
  state: () => [key('running')],
};

/** @type {(...causes: unknown[]) => void} */
const fill = memo(() => {
  const legend = byId('legend');
  const focused = [...legend.children].findIndex((child) => child === document.activeElement);
  const ofWorkers = state.lanes === 'workers';
  const keys = !ofWorkers
    ? states.filter((name) => name !== 'sleeping').map((name) => key(name))
    : state.by < 0
      ? KEYS[state.colour]()
      : tagKeys(state.by);
  legend.replaceChildren(...keys, ...fixedKeys(ofWorkers));
  keys[focused]?.focus();
});

export const renderLegend = () =>
  fill(state.lanes, state.colour, state.by, state.group, state.tags);
