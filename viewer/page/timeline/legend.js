import { byId, element, swatch } from '#dom';
import { memo } from '#memo';
import { state, toggleGroup } from '#store';
import { dropLane } from '#data/lanes';
import { STATES, groups, samples } from '#data/recording';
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

const fill = memo((/** @type {import('#store').State['colour']} */ colour) => {
  const states = STATES.filter((_, code) => samples.state.includes(code));
  const entries = {
    name: [...groupButtons, ...(legendGroups.more ? [key('other')] : [])],
    task: [element('div', { className: 'faint' }, 'Colours repeat. Click a task to follow it.')],
    state: [...states, ...(dropLane.rows.length ? ['dropped'] : [])].map(key),
  };
  byId('legend').replaceChildren(...entries[colour]);
});

export function renderLegend() {
  fill(state.lanes === 'tasks' ? 'state' : state.colour);
  legendGroups.coloured.forEach((group, i) => {
    groupButtons[i].ariaPressed = String(group === state.group);
  });
}
