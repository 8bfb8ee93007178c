// Which samples and slices pass the filters other than time.
import { memo, recycled } from '#memo';
import { taskNumber, taskPointer } from '#data/describe';
import { rowsWhere } from '#data/order';
import {
  functions,
  groups,
  samples,
  slices,
  stacks,
  tasks,
  treeOf,
  workers,
} from '#data/recording';

/** @typedef {Readonly<import('#store').State>} State */
/** @typedef {Uint8Array} Mask By sample, or by slice: 1 if it passes. */

/** @type {Mask} */
export const EVERY = new Uint8Array(samples.rows).fill(1);
/** @type {Mask} */
export const EVERY_SLICE = new Uint8Array(slices.rows).fill(1);

/** @param {string[]} texts */
const lowered = (texts) => texts.map((text) => text.toLowerCase());
const lowerLabels = memo(lowered);
const lowerNames = memo(lowered);
const lowerGroups = memo(lowered);

/**
 * @param {string[]} texts
 * @param {string} needle
 */
function containing(texts, needle) {
  const found = new Uint8Array(texts.length);
  for (let i = 0; i < texts.length; i++) found[i] = Number(texts[i].includes(needle));
  return found;
}

export const matchFunctions = memo((/** @type {string} */ search) => {
  const needle = search.toLowerCase();
  const found = containing(lowerLabels(functions.label), needle);
  // A plain word would be found in the parameter types of half the program.
  if (!/[(<>)*&,]/.test(needle)) return found;
  return containing(lowerNames(functions.name), needle).map((hit, func) => hit | found[func]);
});

/**
 * @param {string} search
 * @param {boolean} allFrames
 */
export function matchStacks(search, allFrames) {
  const { rows, caller, func, leaf } = treeOf(allFrames);
  const found = matchFunctions(search);
  const below = new Uint8Array(rows);
  for (let node = 1; node < rows; node++) below[node] = below[caller[node]] | found[func[node]];
  const matched = new Uint8Array(stacks.rows);
  for (let stack = 0; stack < stacks.rows; stack++) matched[stack] = below[leaf[stack]];
  return matched;
}

/** @param {string} search Part of a name, a whole "#id", or the start of a pointer. */
export function matchTasks(search) {
  const needle = search.toLowerCase();
  const named = containing(lowerGroups(groups.name), needle);
  const isNumber = /^#\d+$/.test(needle);
  const isPointer = needle.startsWith('0x');
  const matched = new Uint8Array(tasks.rows);
  for (let task = 1; task < tasks.rows; task++) {
    const identified = isNumber
      ? taskNumber(task) === needle
      : isPointer && taskPointer(task).startsWith(needle);
    matched[task] = named[tasks.group[task]] | Number(identified);
  }
  return matched;
}

/**
 * One step in the chain of filters. Every step runs the same loop, which is thus soon fast.
 * @param {number} rows
 */
function narrower(rows) {
  const storage = recycled(new Uint8Array(rows));
  /** @type {(given: Mask, column: Int32Array, passes: Uint8Array) => Mask} */
  return (given, column, passes) => {
    const mask = storage();
    for (let row = 0; row < mask.length; row++) mask[row] = given[row] & passes[column[row]];
    return mask;
  };
}

const searchStorage = recycled(new Uint8Array(samples.rows));
const bySearch = memo((/** @type {string} */ search, /** @type {boolean} */ allFrames) => {
  if (!search) return EVERY;
  return either(searchStorage(), matchStacks(search, allFrames), matchTasks(search));
});

/**
 * @param {Mask} mask
 * @param {Uint8Array} inStack
 * @param {Uint8Array} inTask
 */
function either(mask, inStack, inTask) {
  const { stack, task } = samples;
  for (let row = 0; row < mask.length; row++) mask[row] = inStack[stack[row]] | inTask[task[row]];
  return mask;
}

/**
 * @param {number} count
 * @param {Iterable<number>} chosen
 */
function only(count, chosen) {
  const passes = new Uint8Array(count);
  for (const row of chosen) passes[row] = 1;
  return passes;
}

/**
 * The filters that follow the search.
 * @param {{rows: number, task: Int32Array, worker: Int32Array}} table
 */
function chainFor(table) {
  // As with --threads, a task on no worker counts under the worker it is pinned to, if any.
  const homes = memo(() =>
    table.worker.map((worker, row) => {
      const home = worker < 0 ? tasks.pinned[table.task[row]] : worker;
      return home < 0 ? workers.rows : home;
    }),
  );

  const narrowToWorkers = narrower(table.rows);
  const byWorker = memo((/** @type {Mask} */ given, /** @type {ReadonlySet<number>} */ chosen) =>
    chosen.size ? narrowToWorkers(given, homes(), only(workers.rows + 1, chosen)) : given,
  );

  const narrowToGroup = narrower(table.rows);
  const byGroup = memo((/** @type {Mask} */ given, /** @type {number} */ group) => {
    if (group < 0) return given;
    const members = rowsWhere(tasks.rows, (task) => tasks.group[task] === group);
    return narrowToGroup(given, table.task, only(tasks.rows, members));
  });

  const narrowToTask = narrower(table.rows);
  const byTask = memo((/** @type {Mask} */ given, /** @type {number} */ task) =>
    task < 0 ? given : narrowToTask(given, table.task, only(tasks.rows, [task])),
  );

  // A list of tasks or of groups ignores the choice made in it, so that another can be made.
  return (/** @type {Mask} */ found, /** @type {State} */ state) => {
    const forGroups = byWorker(found, state.workers);
    const forTasks = byGroup(forGroups, state.group);
    return { forGroups, forTasks, all: byTask(forTasks, state.task) };
  };
}

const sampleChain = chainFor(samples);
/** @param {State} state */
export const masks = (state) => sampleChain(bySearch(state.search, state.allFrames), state);

/** By task: 1 if it matches, or any of its samples does. A slice has no stack of its own. */
export const tasksFound = memo((/** @type {string} */ search, /** @type {boolean} */ allFrames) => {
  if (!search) return new Uint8Array(tasks.rows).fill(1);
  return markTasks(matchTasks(search), samples.task, bySearch(search, allFrames));
});

/**
 * Sets the mark of each task that has a row which passes.
 * @param {Uint8Array} marks
 * @param {Int32Array} task By row.
 * @param {Mask} mask
 */
export function markTasks(marks, task, mask) {
  for (let row = 0; row < mask.length; row++) marks[task[row]] |= mask[row];
  return marks;
}

const narrowToFound = narrower(slices.rows);
const slicesBySearch = memo((/** @type {string} */ search, /** @type {boolean} */ allFrames) =>
  search && slices.rows
    ? narrowToFound(EVERY_SLICE, slices.task, tasksFound(search, allFrames))
    : EVERY_SLICE,
);

const sliceChain = chainFor(slices);
/** @param {State} state */
export const sliceMasks = (state) =>
  sliceChain(slicesBySearch(state.search, state.allFrames), state);
