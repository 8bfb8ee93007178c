// Which rows of each table pass the filters other than time.
import { memo, recycled } from '#memo';
import { payloadLabel, taskNumber, taskPointer } from '#data/describe';
import { rowsWhere } from '#data/order';
import {
  allocations,
  facts,
  functions,
  groups,
  markerKinds,
  markers,
  samples,
  slices,
  stacks,
  stalls,
  tags,
  tasks,
  treeOf,
  workers,
} from '#data/recording';
import { contextsWithAll, contextsWithAny } from '#data/tags';

/** @typedef {Readonly<import('#store').State>} State */
/** @typedef {Uint8Array} Mask By row: 1 if it passes. */

/** @type {Mask} */
export const EVERY = new Uint8Array(samples.rows).fill(1);
/** @type {Mask} */
export const EVERY_SLICE = new Uint8Array(slices.rows).fill(1);

/** @param {string[]} texts */
const lowered = (texts) => texts.map((text) => text.toLowerCase());
const lowerLabels = memo(lowered);
const lowerNames = memo(lowered);
const lowerGroups = memo(lowered);
const lowerTags = memo(lowered);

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
function matchStacks(search, allFrames) {
  const { rows, caller, func, leaf } = treeOf(allFrames);
  const found = matchFunctions(search);
  const below = new Uint8Array(rows);
  for (let node = 1; node < rows; node++) below[node] = below[caller[node]] | found[func[node]];
  const matched = new Uint8Array(stacks.rows);
  for (let stack = 0; stack < stacks.rows; stack++) matched[stack] = below[leaf[stack]];
  return matched;
}

/** @param {string} search Part of a name, a whole "#id", or the start of a pointer. */
function matchTasks(search) {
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

const matches = memo((/** @type {string} */ search, /** @type {boolean} */ allFrames) => ({
  inStack: matchStacks(search, allFrames),
  inTask: matchTasks(search),
  inContext: contextsWithAny(containing(lowerTags(tags.name), search.toLowerCase())),
}));

/** @typedef {{rows: number, task: Int32Array, worker: Int32Array}} Owned */
/** @typedef {Owned & {stack: Int32Array, context: Int32Array}} Walked */

/**
 * @param {Mask} mask
 * @param {Walked} table
 * @param {ReturnType<typeof matches>} found
 */
function markFound(mask, { stack, task, context }, { inStack, inTask, inContext }) {
  for (let row = 0; row < mask.length; row++) {
    mask[row] = inStack[stack[row]] | inTask[task[row]] | inContext[context[row]];
  }
  return mask;
}

/**
 * The search and the tags.
 * @param {Walked} table
 * @param {Mask} every
 * @param {(mask: Mask, search: string) => void} [findMore]
 */
function finderFor(table, every = new Uint8Array(table.rows).fill(1), findMore) {
  const storage = recycled(new Uint8Array(table.rows));
  const bySearch = memo((/** @type {string} */ search, /** @type {boolean} */ allFrames) => {
    if (!search) return every;
    const mask = markFound(storage(), table, matches(search, allFrames));
    findMore?.(mask, search);
    return mask;
  });
  const narrowToTags = narrower(table.rows);
  const byTags = memo((/** @type {Mask} */ given, /** @type {State['tags']} */ chosen) =>
    chosen.size ? narrowToTags(given, table.context, contextsWithAll(chosen)) : given,
  );
  return (/** @type {State} */ state) =>
    byTags(bySearch(state.search, state.allFrames), state.tags);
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

const membersOf = memo((/** @type {number} */ group) =>
  only(
    tasks.rows,
    rowsWhere(tasks.rows, (task) => tasks.group[task] === group),
  ),
);

/**
 * The filters that follow those.
 * @param {Owned} table
 * @param {(state: State) => Mask} find
 */
function chainFor(table, find) {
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
  const byGroup = memo((/** @type {Mask} */ given, /** @type {number} */ group) =>
    group < 0 ? given : narrowToGroup(given, table.task, membersOf(group)),
  );

  const narrowToTask = narrower(table.rows);
  const byTask = memo((/** @type {Mask} */ given, /** @type {number} */ task) => {
    if (task < 0) return given;
    const chosen = facts.tasksMerged ? membersOf(tasks.group[task]) : only(tasks.rows, [task]);
    return narrowToTask(given, table.task, chosen);
  });

  // A list of tasks or of groups ignores the choice made in it, so that another can be made.
  return (/** @type {State} */ state) => {
    const forGroups = byWorker(find(state), state.workers);
    const forTasks = byGroup(forGroups, state.group);
    return { forGroups, forTasks, all: byTask(forTasks, state.task) };
  };
}

const findSamples = finderFor(samples, EVERY);
export const masks = chainFor(samples, findSamples);
export const stallMasks = chainFor(stalls, finderFor(stalls));
export const allocationMasks = chainFor(allocations, finderFor(allocations));

const lowerPayloads = memo(() => markers.payload.map((_, row) => payloadLabel(row).toLowerCase()));
const findMarkers = finderFor(markers, undefined, (mask, search) => {
  const named = containing(lowered(markerKinds.name), search.toLowerCase());
  const carried = containing(lowerPayloads(), search.toLowerCase());
  for (let row = 0; row < mask.length; row++) mask[row] |= named[markers.kind[row]] | carried[row];
});
export const markerMasks = chainFor(markers, findMarkers);

const tasksWith = memo((/** @type {Mask} */ found, /** @type {string} */ search) => {
  if (found === EVERY) return new Uint8Array(tasks.rows).fill(1);
  return markTasks(search ? matchTasks(search) : new Uint8Array(tasks.rows), samples.task, found);
});

/**
 * By task: 1 if it matches, or any of its samples does. A slice has no stack or context of its own.
 * @param {State} state
 */
export const tasksFound = (state) =>
  tasksWith(findSamples(state), state.tags.size ? '' : state.search);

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
const slicesOf = memo((/** @type {Uint8Array} */ found) =>
  narrowToFound(EVERY_SLICE, slices.task, found),
);

export const sliceMasks = chainFor(slices, (state) =>
  slices.rows && findSamples(state) !== EVERY ? slicesOf(tasksFound(state)) : EVERY_SLICE,
);
