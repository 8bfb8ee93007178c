// The tables of tasks and of groups, with the trace's figures in place of the samples'.
import { faint, meter } from '#dom';
import { memo } from '#memo';
import { count, duration } from '#numbers';
import { state, toggleGroup, toggleTask } from '#store';
import {
  DELAYS,
  EXACT_FIGURES,
  LONGEST_DELAY,
  MEDIAN_DELAY,
  P99_DELAY,
  TOTAL,
  addUpExactGroups,
  addUpExactTasks,
} from '#data/exact_totals';
import { sliceMasks, tasksFound } from '#data/filters';
import { rowsWhere } from '#data/order';
import {
  NO_TASK,
  PARKED,
  READY,
  RUNNING,
  UNKNOWN,
  extent,
  facts,
  omitted,
  slices,
  tasks,
} from '#data/recording';
import { mountSortedTable } from '#details/sorted_table';
import { GROUP_FIELDS, TASK_FIELDS } from '#details/task_tables';

/** @typedef {import('#details/sorted_table').Field} Field */
/** @typedef {import('#details/sorted_table').Sums} Sums */

/**
 * @param {number} figure
 * @returns {NonNullable<Field['key']>}
 */
const valueOf =
  (figure) =>
  (row, { figures }) =>
    figures[row * EXACT_FIGURES + figure];

/**
 * @param {string} title
 * @param {number} figure
 * @param {(value: number) => string} format
 * @returns {Field}
 */
function field(title, figure, format = duration) {
  const key = valueOf(figure);
  const cell = (/** @type {number} */ row, /** @type {Sums} */ sums) => {
    if (key(row, sums)) return format(key(row, sums));
    const leftOut = figure > DELAYS && facts.shortestSlice && valueOf(DELAYS)(row, sums);
    return faint(leftOut ? `< ${duration(facts.shortestSlice)}` : '–');
  };
  return { title, width: figure > DELAYS ? 112 : 88, numeric: true, key, cell };
}

/** @type {[colour: string, figure: number][]} */
const PARTS = [
  ['running', RUNNING],
  ['ready', READY],
  ['parked', PARKED],
  ['faded', UNKNOWN],
];

const anyUnknown = [slices, omitted].some((table) =>
  table.task.some(
    (task, row) => table.state[row] === UNKNOWN && task !== NO_TASK && !tasks.thread[task],
  ),
);

/** @type {Field[]} */
const FIELDS = [
  field('Running', RUNNING),
  field('Ready', READY),
  field('Parked', PARKED),
  ...(anyUnknown ? [field('Unknown', UNKNOWN)] : []),
  field('Total', TOTAL),
  field('Delays', DELAYS, count),
  field('Median delay', MEDIAN_DELAY),
  field('p99 delay', P99_DELAY),
  field('Longest delay', LONGEST_DELAY),
  {
    title: 'States',
    width: 120,
    cell: (row, sums) =>
      meter(
        PARTS.map(([colour, figure]) => [
          colour,
          valueOf(figure)(row, sums) / valueOf(TOTAL)(row, sums),
        ]),
      ),
  },
];

/**
 * Slices that were left out have no time and no worker, only a task.
 * @param {number} group The only one wanted, or -1.
 * @returns {(task: number) => unknown}
 */
function omittedFilter(group) {
  if (state.range || state.workers.size) return () => false;
  const found = tasksFound(state);
  return (task) => found[task] && (group < 0 || tasks.group[task] === group);
}

// One memo for both tables, since their sums share storage.
const sumsOf = memo(
  (
    /** @type {boolean} */ grouped,
    /** @type {typeof extent} */ range,
    /** @type {Uint8Array} */ mask,
  ) => {
    const sums = grouped
      ? addUpExactGroups(range, mask, omittedFilter(-1))
      : addUpExactTasks(range, mask, omittedFilter(state.group));
    const { figures } = sums;
    const present = rowsWhere(
      figures.length / EXACT_FIGURES,
      (row) => figures[row * EXACT_FIGURES + TOTAL],
    );
    return { ...sums, present };
  },
);

/** @param {HTMLElement} panel */
export function mountExactTaskTable(panel) {
  const render = mountSortedTable(panel, [...TASK_FIELDS, ...FIELDS], 'Running', toggleTask);
  return () => render(sumsOf(false, state.range ?? extent, sliceMasks(state).forTasks), state.task);
}

/** @param {HTMLElement} panel */
export function mountExactGroupTable(panel) {
  const render = mountSortedTable(panel, [...GROUP_FIELDS, ...FIELDS], 'Running', toggleGroup);
  return () =>
    render(sumsOf(true, state.range ?? extent, sliceMasks(state).forGroups), state.group);
}
