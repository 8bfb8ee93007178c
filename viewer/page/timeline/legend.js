import { byId, element, swatch } from '#dom';
import { memo } from '#memo';
import { state, toggleGroup } from '#store';
import { dropLane } from '#data/lanes';
import { STATES, groups, samples, slices, stalls } from '#data/recording';
import { groupColour, legendGroups } from '#timeline/paints';

/** @param {string} colour */
const key = (colour) => element('div', {}, swatch(colour), colour);

const groupButtons = legendGroups.coloured.map((group) =>
  element(
    'button',
    { onclick: () => toggleGroup(group), title: `Show only ${groups.name[group]}` },
    swatch(groupColour(group)),
    element('span', {}, groups.name[group]),
  ),
);

/** @typedef {import('#store').State} State */

const fill = memo((/** @type {State['colour']} */ colour, /** @type {State['lanes']} */ lanes) => {
  const states = STATES.filter(
    (_, code) => samples.state.includes(code) || slices.state.includes(code),
  );
  const entries = {
    name: [...groupButtons, ...(legendGroups.more ? [key('other')] : [])],
    task: [element('div', { className: 'faint' }, 'Colours repeat. Click a task to follow it.')],
    state: [...states, ...(dropLane.rows.length ? ['dropped'] : [])].map(key),
  };
  byId('legend').replaceChildren(
    ...entries[colour],
    ...(lanes === 'workers' && stalls.rows ? [key('stall')] : []),
  );
});

export function renderLegend() {
  fill(state.lanes === 'tasks' ? 'state' : state.colour, state.lanes);
  legendGroups.coloured.forEach((group, i) => {
    groupButtons[i].ariaPressed = String(group === state.group);
  });
}
