// The sortable tables of tasks, and of the groups of tasks that share a name.
import { element, faint, highlighted, meter, swatch } from '#dom';
import { memo } from '#memo';
import { bytes, count, duration } from '#numbers';
import { state, toggleGroup, toggleTask } from '#store';
import { taskNumber, taskPointer } from '#data/describe';
import { masks } from '#data/filters';
import { ranksOf, rowsWhere } from '#data/order';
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
import { mountSortedTable } from '#details/sorted_table';
import { groupColour } from '#timeline/paints';

/** @typedef {import('#details/sorted_table').Field} Field */
/** @typedef {import('#details/sorted_table').Sums} Sums */
/** @typedef {(range: import('#data/recording').Range, mask: Uint8Array) => Sums} AddUp */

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
export const STATE_FIELDS = [
  ...SHOWN_STATES.map((name) =>
    timeField(name[0].toUpperCase() + name.slice(1), STATES.indexOf(name)),
  ),
  timeField('Dropped', DROPPED),
  timeField('Wall', WALL),
];

/** @type {Field} */
export const STATES_METER = {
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
};

const TIME_FIELDS = [...STATE_FIELDS, timeField('Longest wait', LONGEST_WAIT, 112), STATES_METER];

/** @type {Field[]} */
export const TASK_FIELDS = [
  { title: 'Task', width: 84, cell: taskNumber, key: (task) => task },
  nameField((task) => tasks.group[task]),
];

/** @type {Field} */
const POINTER_FIELD = {
  title: 'Pointer',
  width: 136,
  cell: (task) => element('span', { className: 'code faint' }, taskPointer(task)),
};

/** @type {NonNullable<Field['key']>} */
const membersOf = (group, { members }) => members?.[group] ?? 0;

/** @type {Field} */
const STACK_FIELD = {
  title: 'Deepest stack',
  width: 168,
  numeric: true,
  key: (group) => groups.stackUsed[group],
  cell(group) {
    const [used, size] = [groups.stackUsed[group], groups.stackSize[group]];
    return used ? [bytes(used), faint(size ? ` of ${bytes(size)}` : '')] : faint('–');
  },
};

/** @type {Field[]} */
export const GROUP_FIELDS = [
  nameField((group) => group),
  {
    title: 'Tasks',
    width: 84,
    numeric: true,
    key: membersOf,
    cell: (group, sums) =>
      group === 0 || facts.tasksMerged ? faint('–') : count(membersOf(group, sums)),
  },
  ...(groups.stackUsed.some(Boolean) ? [STACK_FIELD] : []),
];

/** @param {Omit<Sums, 'present'>} sums */
function withAnyTime(sums) {
  const { figures } = sums;
  const present = rowsWhere(figures.length / FIGURES, (row) => figures[row * FIGURES + WALL]);
  return { ...sums, present };
}

/** @param {HTMLElement} panel */
export function mountTaskTable(panel) {
  const fields = [...TASK_FIELDS, POINTER_FIELD, ...TIME_FIELDS];
  const render = mountSortedTable(panel, fields, 'Running', toggleTask);
  const storage = taskFigures();
  /** @type {AddUp} */
  const sumsOf = memo((range, mask) => withAnyTime({ figures: addUpTasks(range, mask, storage) }));
  return () => render(sumsOf(state.range ?? extent, masks(state).forTasks), state.task);
}

/** @param {HTMLElement} panel */
export function mountGroupTable(panel) {
  const render = mountSortedTable(panel, [...GROUP_FIELDS, ...TIME_FIELDS], 'Running', toggleGroup);
  const storage = taskFigures();
  /** @type {AddUp} */
  const sumsOf = memo((range, mask) => withAnyTime(addUpGroups(addUpTasks(range, mask, storage))));
  return () => render(sumsOf(state.range ?? extent, masks(state).forGroups), state.group);
}
