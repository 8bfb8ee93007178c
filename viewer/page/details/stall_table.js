// The stalls that pass the filters, longest first.
import { byId, element, faint, swatch } from '#dom';
import { memo } from '#memo';
import { count, duration, moment } from '#numbers';
import { render as redraw, state, update } from '#store';
import { functionAt, lineLabel, placesOf, taskLabel, workerLabel } from '#data/describe';
import { stallMasks } from '#data/filters';
import { ranksOf, rowsWhere } from '#data/order';
import { extent, facts, stalls, tasks } from '#data/recording';
import { mountSortedTable } from '#details/sorted_table';
import { revealLane } from '#timeline/cursor';
import { groupColour } from '#timeline/paints';
import { stallItem } from '#timeline/stall_lane';
import { surface } from '#timeline/surface';

const lengths = stalls.end.map((end, stall) => end - stalls.start[stall]);
const causeRanks = memo(ranksOf);

/** @param {number} stall */
function stackCell(stall) {
  const frames = placesOf(stalls.stack[stall], state.allFrames);
  const labels = frames.map((place) => `${functionAt(place)} ${lineLabel(place)}`.trimEnd());
  const [leaf = '', ...callers] = labels;
  const rest = faint(callers.map((label) => ` ← ${label}`).join(''));
  return element('span', { className: 'code', title: labels.join('\n') }, leaf, rest);
}

/** @type {import('#details/sorted_table').Field[]} */
const FIELDS = [
  {
    title: 'Duration',
    width: 92,
    numeric: true,
    key: (stall) => lengths[stall],
    cell: (stall) => duration(lengths[stall]),
  },
  {
    title: 'From',
    width: 84,
    key: (stall) => stall,
    cell: (stall) => moment(stalls.start[stall], 1e6),
  },
  {
    title: 'Worker',
    width: 84,
    key: (stall) => stalls.worker[stall],
    cell: (stall) => workerLabel(stalls.worker[stall]),
  },
  {
    title: 'Task',
    width: 190,
    key: (stall) => stalls.task[stall],
    cell: (stall) => [
      swatch(groupColour(tasks.group[stalls.task[stall]])),
      taskLabel(stalls.task[stall]),
    ],
  },
  {
    title: 'Cause',
    width: 104,
    key: (stall) => causeRanks(stalls.cause)[stall],
    cell: (stall) => stalls.cause[stall],
  },
  { title: 'Stack', least: 280, cell: stackCell },
];

const passing = memo(
  (/** @type {typeof extent} */ { from, to }, /** @type {Uint8Array} */ mask) => {
    const { start, end } = stalls;
    const present = rowsWhere(
      stalls.rows,
      (row) => mask[row] && start[row] < to && end[row] > from,
    );
    return { present, figures: lengths };
  },
);

/** @param {HTMLElement} panel */
export function mountStallTable(panel) {
  if (stalls.rows) {
    const tab = byId('stalls-tab');
    tab.append(' ', element('span', { className: 'badge' }, count(stalls.rows)));
    tab.title = `Each time that a task kept its worker for over ${duration(facts.stallThreshold)}`;
  }
  let chosen = -1;
  const render = mountSortedTable(
    panel,
    FIELDS,
    () => 'Duration',
    (stall) => {
      chosen = stall;
      stallItem(stall).activate?.();
      update({ lanes: 'workers' });
      // The workers' lanes have no places until they have been laid out.
      redraw();
      const place = surface.layout.find({ track: { name: 'workers' }, key: stalls.worker[stall] });
      if (place) revealLane(place);
    },
  );
  return () => render(passing(state.range ?? extent, stallMasks(state).all), chosen);
}
