// The sortable tables of tasks, and of the groups of tasks that share a name.
import { element, faint, highlighted, meter, swatch } from '#dom';
import { memo } from '#memo';
import { bytes, count } from '#numbers';
import { state, toggleGroup, toggleTask } from '#store';
import { taskNumber, taskPointer, timeLabel } from '#data/describe';
import { allocationMasks, masks } from '#data/filters';
import { memoryOfTasks } from '#data/heap';
import { dropLane, sampledStates } from '#data/lanes';
import { ranksOf } from '#data/order';
import { STATES, allocations, extent, facts, groups, tasks } from '#data/recording';
import { groupSums, taskSums } from '#data/sums';
import { DROPPED, FIGURES, LONGEST_WAIT, WALL, addUpTasks, taskFigures } from '#data/totals';
import { mountSortedTable } from '#details/sorted_table';
import { groupColour } from '#timeline/paints';

/** @typedef {import('#details/sorted_table').Field} Field */
/** @typedef {import('#details/sorted_table').Sums} Sums */

const nameRanks = memo(ranksOf);

/**
 * @param {(row: number) => number} groupOf
 * @returns {Field}
 */
const nameField = (groupOf) => ({
  title: 'Name',
  least: 150,
  pinned: true,
  cell: (row) => [
    swatch(groupColour(groupOf(row))),
    ...highlighted(groups.name[groupOf(row)], state.search),
  ],
  key: (row) => nameRanks(groups.name)[groupOf(row)],
});

/**
 * @param {string} title
 * @param {number} width
 * @param {(amount: number) => string} label
 * @param {NonNullable<Field['key']>} key
 * @returns {Field}
 */
function amountField(title, width, label, key) {
  return {
    title,
    width,
    numeric: true,
    key,
    cell: (row, sums) => (key(row, sums) ? label(key(row, sums)) : faint('–')),
  };
}

/**
 * @param {string} title
 * @param {number} figure
 * @returns {Field}
 */
function timeField(title, figure, width = 76) {
  return amountField(title, width, timeLabel, (row, sums) => sums.figures[row * FIGURES + figure]);
}

const SHOWN_STATES = ['running', 'ready', 'parked', 'sleeping', 'new'].filter(
  (name) => name === 'running' || sampledStates.includes(name),
);

/** @type {Field[]} */
export const STATE_FIELDS = [
  ...SHOWN_STATES.map((name) =>
    timeField(name[0].toUpperCase() + name.slice(1), STATES.indexOf(name)),
  ),
  ...(dropLane.rows.length ? [timeField('Dropped', DROPPED, 84)] : []),
  timeField(facts.isMoment ? 'All' : 'Wall', WALL, 72),
];

/** @type {Field} */
export const STATES_METER = {
  title: 'States',
  optional: true,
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

/**
 * @param {string} title
 * @param {'allocated' | 'live'} measure
 * @returns {Field}
 */
function bytesField(title, measure, width = 76) {
  return amountField(title, width, bytes, (row, { memory }) => memory?.[measure][row] ?? 0);
}

export const MEMORY_FIELDS = allocations.rows
  ? [bytesField('Allocated', 'allocated', 80), bytesField('Live', 'live')]
  : [];

/** The title of the field that sorts a table, until the user chooses another. */
export const measuredField = () =>
  state.measure === 'live'
    ? 'Live'
    : state.measure === 'allocated'
      ? 'Allocated'
      : facts.isMoment
        ? 'All'
        : 'Running';

const FIELDS = [
  ...STATE_FIELDS,
  ...MEMORY_FIELDS,
  ...(facts.isMoment ? [] : [timeField('Longest wait', LONGEST_WAIT)]),
  STATES_METER,
];

// Tasks are in the order of their ids, and a digit is under 9 pixels wide.
const ID_WIDTH = Math.max(64, 26 + 9 * String(tasks.id.at(-1)).length);

/** @type {Field[]} */
export const TASK_FIELDS = [
  { title: 'Task', width: ID_WIDTH, pinned: true, cell: taskNumber, key: (task) => task },
  nameField((task) => tasks.group[task]),
];

/** @type {Field} */
const POINTER_FIELD = {
  title: 'Pointer',
  optional: true,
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
    width: 72,
    numeric: true,
    key: membersOf,
    cell: (group, sums) =>
      group === 0 || facts.tasksMerged ? faint('–') : count(membersOf(group, sums)),
  },
  ...(groups.stackUsed.some(Boolean) ? [STACK_FIELD] : []),
];

const storage = memo(taskFigures);

// One memo for both tables, since their sums share storage.
/** @type {(grouped: boolean, range: typeof extent, mask: Uint8Array, allocationMask: Uint8Array) => Sums} */
const addUp = memo((grouped, range, mask, allocationMask) => {
  const figures = addUpTasks(range, mask, storage());
  const ofTasks = taskSums(figures, WALL, memoryOfTasks(range, allocationMask));
  return grouped ? groupSums(ofTasks, WALL + 1) : ofTasks;
});

/** @param {boolean} grouped */
function sampledSums(grouped) {
  const list = grouped ? 'forGroups' : 'forTasks';
  return addUp(grouped, state.range ?? extent, masks(state)[list], allocationMasks(state)[list]);
}

/** @param {HTMLElement} panel */
export function mountTaskTable(panel) {
  const fields = [...TASK_FIELDS, POINTER_FIELD, ...FIELDS];
  const render = mountSortedTable(panel, fields, measuredField, toggleTask);
  return () => render(sampledSums(false), state.task);
}

/** @param {HTMLElement} panel */
export function mountGroupTable(panel) {
  const render = mountSortedTable(panel, [...GROUP_FIELDS, ...FIELDS], measuredField, toggleGroup);
  return () => render(sampledSums(true), state.group);
}
