// The markers that pass the filters, longest first, and the one that is chosen.
import { byId, element, faint, highlighted, link, swatch } from '#dom';
import { memo } from '#memo';
import { duration, moment } from '#numbers';
import { following, state, update } from '#store';
import { markerName, payloadLabel, taskLabel } from '#data/describe';
import { markerMasks } from '#data/filters';
import { rowsWhere } from '#data/order';
import { NO_TASK, extent, facts, markers } from '#data/recording';
import { contextLabel } from '#data/tags';
import { mountSortedTable } from '#details/sorted_table';
import { markerCard, markerColour } from '#timeline/marker_track';
import { reveal, showAround } from '#timeline/view';

const lengths = markers.end.map((end, marker) => end - markers.start[marker]);

/** @param {number} marker */
const rangeOf = (marker) => ({ from: markers.start[marker], to: markers.end[marker] });

/** @type {import('#details/sorted_table').Field[]} */
const FIELDS = [
  {
    title: 'Duration',
    width: 92,
    numeric: true,
    key: (marker) => lengths[marker],
    cell: (marker) => (markers.interval[marker] ? duration(lengths[marker]) : faint('–')),
  },
  {
    title: 'From',
    width: 104,
    key: (marker) => marker,
    cell: (marker) => moment(markers.start[marker], 1000),
  },
  {
    title: 'Marker',
    width: 190,
    key: (marker) => markers.kind[marker],
    cell: (marker) => [
      swatch(markerColour(marker)),
      ...highlighted(markerName(marker), state.search),
    ],
  },
  {
    title: 'Task',
    width: 170,
    key: (marker) => markers.task[marker],
    cell: (marker) => taskLabel(markers.task[marker]),
  },
  { title: 'Payload', cell: (marker) => highlighted(payloadLabel(marker), state.search) },
  { title: 'In', cell: (marker) => faint(contextLabel(markers.context[marker])) },
];

const passing = memo(
  (/** @type {typeof extent | null} */ range, /** @type {Uint8Array} */ mask) => {
    const { start, end } = markers;
    const { from, to } = range ?? { from: -Infinity, to: Infinity };
    const present = rowsWhere(
      markers.rows,
      (row) => mask[row] && start[row] < to && end[row] > from,
    );
    return { present, figures: lengths };
  },
);

/** @param {HTMLElement} panel */
export function mountMarkerTable(panel) {
  const render = mountSortedTable(
    panel,
    FIELDS,
    () => 'Duration',
    (marker) => {
      update({ marker });
      if (markers.interval[marker]) showAround(rangeOf(marker));
      else reveal(rangeOf(marker));
    },
  );
  return () => render(passing(state.range, markerMasks(state).all), state.marker);
}

/** @param {number} marker */
function actionsFor(marker) {
  const task = markers.task[marker];
  const range = { from: Math.max(extent.from, markers.start[marker]), to: markers.end[marker] };
  const actions = [link('Close', () => update({ marker: -1 }))];
  const owner = task === NO_TASK || facts.tasksMerged ? {} : following(task);
  if (markers.interval[marker] && range.from < range.to) {
    const changes = { ...owner, range, search: '' };
    actions.unshift(
      link('What it did', () => update({ ...changes, measure: 'wall', tab: 'flame' })),
    );
  }
  if (task !== NO_TASK && !facts.tasksMerged) {
    actions.unshift(link('Follow its task', () => update(owner)));
  }
  return element('nav', {}, ...actions);
}

/** @type {(marker: number, ...causes: unknown[]) => void} */
const renderChosen = memo((marker) => {
  byId('marker').hidden = marker < 0;
  if (marker >= 0)
    byId('marker').replaceChildren(actionsFor(marker), ...markerCard(marker, Infinity));
});

export const renderMarkerPanel = () => renderChosen(state.marker, state.allFrames);
