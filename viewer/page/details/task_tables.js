// The sortable tables of tasks, and of the groups of tasks that share a name.
import { element, faint, highlighted, meter, swatch } from '#dom';
import { memo } from '#memo';
import { count, duration } from '#numbers';
import { state, toggleGroup, toggleTask } from '#store';
import { taskNumber, taskPointer } from '#data/describe';
import { masks } from '#data/filters';
import { ranksOf, rowsWhere, sortRows } from '#data/order';
import { STATES, extent, facts, groups, tasks } from '#data/recording';
import {
  DROPPED,
  FIGURES,
  LONGEST_WAIT,
  WALL,
  addUpGroups,
  addUpTasks,
  taskFigures,
} from '#data/totals';
import { Grid } from '#details/grid';
import { groupColour } from '#timeline/paints';

/** @typedef {{figures: Float64Array, members?: Uint32Array}} Sums */
/** @typedef {(range: import('#data/recording').Range, mask: Uint8Array) => Sums} AddUp */

/**
 * @typedef {object} Field
 * @property {string} title
 * @property {number} [width]
 * @property {boolean} [numeric] It also sorts largest first.
 * @property {(row: number, sums: Sums) => import('#dom').Child | import('#dom').Child[]} cell
 * @property {(row: number, sums: Sums) => number} [key]
 */

const nameRanks = memo(ranksOf);

/**
 * @param {(row: number) => number} groupOf
 * @returns {Field}
 */
const nameField = (groupOf) => ({
  title: 'Name',
  cell: (row) => [
    swatch(groupColour(groupOf(row))),
    ...highlighted(groups.name[groupOf(row)], state.search),
  ],
  key: (row) => nameRanks(groups.name)[groupOf(row)],
});

/**
 * @param {string} title
 * @param {number} figure
 * @returns {Field}
 */
function timeField(title, figure, width = 88) {
  /** @type {NonNullable<Field['key']>} */
  const key = (row, { figures }) => figures[row * FIGURES + figure];
  return {
    title,
    width,
    numeric: true,
    key,
    cell: (row, sums) => (key(row, sums) ? duration(key(row, sums)) : faint('–')),
  };
}

const SHOWN_STATES = ['running', 'ready', 'parked', 'sleeping', 'new'];

/** @type {Field[]} */
const TIME_FIELDS = [
  ...SHOWN_STATES.map((name) =>
    timeField(name[0].toUpperCase() + name.slice(1), STATES.indexOf(name)),
  ),
  timeField('Dropped', DROPPED),
  timeField('Wall', WALL),
  timeField('Longest wait', LONGEST_WAIT, 112),
  {
    title: 'States',
    width: 120,
    cell(row, { figures }) {
      const part = (/** @type {number} */ figure) =>
        figures[row * FIGURES + figure] / figures[row * FIGURES + WALL];
      return meter(
        [...SHOWN_STATES, 'dropped'].map((name) => [
          name,
          part(name === 'dropped' ? DROPPED : STATES.indexOf(name)),
        ]),
      );
    },
  },
];

/**
 * Returns a function that draws the rows that have any time, and says whether there are some.
 * @param {HTMLElement} panel
 * @param {Field[]} fields
 * @param {(row: number) => void} choose
 */
function mountSortedTable(panel, fields, choose) {
  let sorted = fields.indexOf(TIME_FIELDS[0]);
  let descending = true;
  /** @param {number} column */
  const sortBy = (column) => {
    descending = column === sorted ? !descending : Boolean(fields[column].numeric);
    sorted = column;
    grid.markSorted(sorted, descending);
  };
  const grid = new Grid(
    panel,
    'grid',
    fields.map((field, i) => ({ ...field, sort: field.key && (() => sortBy(i)) })),
  );
  grid.markSorted(sorted, descending);

  /** @type {(sums: Sums, ...causes: unknown[]) => Uint32Array} */
  const orderOf = memo((sums) => {
    const { figures } = sums;
    const present = rowsWhere(figures.length / FIGURES, (row) => figures[row * FIGURES + WALL]);
    const { key } = fields[sorted];
    return key ? sortRows(present, (row) => key(row, sums), descending) : present;
  });

  /** @type {(sums: Sums, order: Uint32Array, chosen: number) => import('#details/grid').Rows} */
  const rowsOf = memo((sums, order, chosen) => ({
    count: order.length,
    row: (index) => ({
      cells: fields.map((field) => field.cell(order[index], sums)),
      properties: { ariaSelected: String(order[index] === chosen) },
    }),
    activate: (index) => choose(order[index]),
  }));

  return (/** @type {Sums} */ sums, /** @type {number} */ chosen) => {
    const order = orderOf(sums, sorted, descending);
    grid.render(rowsOf(sums, order, chosen));
    return order.length > 0;
  };
}

/** @param {HTMLElement} panel */
export function mountTaskTable(panel) {
  /** @type {Field[]} */
  const fields = [
    { title: 'Task', width: 84, cell: taskNumber, key: (task) => task },
    nameField((task) => tasks.group[task]),
    {
      title: 'Pointer',
      width: 136,
      cell: (task) => element('span', { className: 'code faint' }, taskPointer(task)),
    },
  ];
  const render = mountSortedTable(panel, [...fields, ...TIME_FIELDS], toggleTask);
  const storage = taskFigures();
  /** @type {AddUp} */
  const sumsOf = memo((range, mask) => ({ figures: addUpTasks(range, mask, storage) }));
  return () => render(sumsOf(state.range ?? extent, masks(state).forTasks), state.task);
}

/** @param {HTMLElement} panel */
export function mountGroupTable(panel) {
  /** @type {NonNullable<Field['key']>} */
  const key = (group, { members }) => members?.[group] ?? 0;
  /** @type {Field[]} */
  const fields = [
    nameField((group) => group),
    {
      title: 'Tasks',
      width: 84,
      numeric: true,
      key,
      cell: (group, sums) =>
        group === 0 || facts.tasksMerged ? faint('–') : count(key(group, sums)),
    },
  ];
  const render = mountSortedTable(panel, [...fields, ...TIME_FIELDS], toggleGroup);
  const storage = taskFigures();
  /** @type {AddUp} */
  const sumsOf = memo((range, mask) => addUpGroups(addUpTasks(range, mask, storage)));
  return () => render(sumsOf(state.range ?? extent, masks(state).forGroups), state.group);
}
