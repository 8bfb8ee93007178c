// The time and the memory of each zone, label and phase.
import { faint, highlighted } from '#dom';
import { memo } from '#memo';
import { state, toggleTag } from '#store';
import { allocationMasks, masks } from '#data/filters';
import { addUpMemory, hasBytes } from '#data/heap';
import { ranksOf, rowsWhere } from '#data/order';
import { allocations, contexts, extent, samples, tags } from '#data/recording';
import { forEachTag, isNone } from '#data/tags';
import { FIGURES, WALL, addUpStates } from '#data/totals';
import { mountSortedTable } from '#details/sorted_table';
import { MEMORY_FIELDS, STATE_FIELDS, STATES_METER, measuredField } from '#details/task_tables';

/** @typedef {import('#details/sorted_table').Field} Field */

const nameRanks = memo(ranksOf);
const ofContexts = new Float64Array(contexts.rows * FIGURES);

/** @type {Field[]} */
const FIELDS = [
  {
    title: 'Name',
    least: 170,
    pinned: true,
    key: (tag) => nameRanks(tags.name)[tag],
    cell: (tag) =>
      isNone(tag) ? faint(tags.name[tag]) : highlighted(tags.name[tag], state.search),
  },
  ...STATE_FIELDS,
  ...MEMORY_FIELDS,
  STATES_METER,
];

/** @type {(range: typeof extent, mask: Uint8Array, allocationMask: Uint8Array, ...causes: unknown[]) => import('#details/sorted_table').Sums} */
const sumsOf = memo((range, mask, allocationMask) => {
  addUpStates(range, mask, samples.context, ofContexts);
  const memory = addUpMemory(range, allocationMask, allocations.context, contexts.rows);
  const figures = new Float64Array(tags.rows * FIGURES);
  const [allocated, live] = [0, 1].map(() => new Float64Array(tags.rows));
  forEachTag(
    (context) => ofContexts[context * FIGURES + WALL] || hasBytes(memory, context),
    (context, tag) => {
      for (let figure = 0; figure <= WALL; figure++) {
        figures[tag * FIGURES + figure] += ofContexts[context * FIGURES + figure];
      }
      allocated[tag] += memory.allocated[context];
      live[tag] += memory.live[context];
    },
  );
  const listed = (/** @type {number} */ tag) =>
    (state.by < 0 || tags.dimension[tag] === state.by) &&
    (figures[tag * FIGURES + WALL] || allocated[tag] || live[tag]);
  return { figures, memory: { allocated, live }, present: rowsWhere(tags.rows, listed) };
});

/** @param {HTMLElement} panel */
export function mountTagTable(panel) {
  const render = mountSortedTable(panel, FIELDS, measuredField, toggleTag);
  return () =>
    render(
      sumsOf(state.range ?? extent, masks(state).all, allocationMasks(state).all, state.by),
      state.tags,
    );
}
