// The time and the memory of each zone, label and phase.
import { faint, highlighted } from '#dom';
import { memo } from '#memo';
import { bytes } from '#numbers';
import { state, toggleTag } from '#store';
import { allocationMasks, masks } from '#data/filters';
import { addUpBytes } from '#data/heap';
import { ranksOf, rowsWhere } from '#data/order';
import { allocations, contexts, extent, samples, tags } from '#data/recording';
import { forEachTag, isNone } from '#data/tags';
import { FIGURES, WALL, addUpStates } from '#data/totals';
import { mountSortedTable } from '#details/sorted_table';
import { STATE_FIELDS, STATES_METER } from '#details/task_tables';

/** @typedef {import('#details/sorted_table').Field} Field */

const nameRanks = memo(ranksOf);
const ofContexts = new Float64Array(contexts.rows * FIGURES);
const [allocated, live] = [0, 1].map(() => new Float64Array(tags.rows));

/**
 * @param {string} title
 * @param {Float64Array} sums
 * @returns {Field}
 */
const bytesField = (title, sums) => ({
  title,
  width: 100,
  numeric: true,
  key: (tag) => sums[tag],
  cell: (tag) => (sums[tag] ? bytes(sums[tag]) : faint('–')),
});

/** @type {Field[]} */
const FIELDS = [
  {
    title: 'Name',
    key: (tag) => nameRanks(tags.name)[tag],
    cell: (tag) =>
      isNone(tag) ? faint(tags.name[tag]) : highlighted(tags.name[tag], state.search),
  },
  ...STATE_FIELDS,
  ...(allocations.rows ? [bytesField('Allocated', allocated), bytesField('Live', live)] : []),
  STATES_METER,
];

/** @type {(range: typeof extent, mask: Uint8Array, allocationMask: Uint8Array, ...causes: unknown[]) => import('#details/sorted_table').Sums} */
const sumsOf = memo((range, mask, allocationMask) => {
  addUpStates(range, mask, samples.context, ofContexts);
  const [made, kept] = [false, true].map((isLive) => {
    const sums = new Float64Array(contexts.rows);
    addUpBytes(range, allocationMask, isLive, allocations.context, sums);
    return sums;
  });
  const figures = new Float64Array(tags.rows * FIGURES);
  allocated.fill(0);
  live.fill(0);
  forEachTag(
    (context) => ofContexts[context * FIGURES + WALL] || made[context] || kept[context],
    (context, tag) => {
      for (let figure = 0; figure <= WALL; figure++) {
        figures[tag * FIGURES + figure] += ofContexts[context * FIGURES + figure];
      }
      allocated[tag] += made[context];
      live[tag] += kept[context];
    },
  );
  const listed = (/** @type {number} */ tag) =>
    (state.by < 0 || tags.dimension[tag] === state.by) &&
    (figures[tag * FIGURES + WALL] || allocated[tag] || live[tag]);
  return { figures, present: rowsWhere(tags.rows, listed) };
});

/** @param {HTMLElement} panel */
export function mountTagTable(panel) {
  const render = mountSortedTable(panel, FIELDS, 'Running', toggleTag);
  return () =>
    render(
      sumsOf(state.range ?? extent, masks(state).all, allocationMasks(state).all, state.by),
      state.tags,
    );
}
