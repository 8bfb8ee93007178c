// Which samples pass the filters other than time.
import { memo } from '#memo';
import { taskNumber, taskPointer } from '#data/describe';
import { functions, groups, samples, stacks, tasks, treeOf } from '#data/recording';

/** @typedef {Uint8Array | null} Mask By sample; null if all pass. */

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
  if (!/[(<]/.test(needle)) return found;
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

const bySearch = memo((/** @type {string} */ search, /** @type {boolean} */ allFrames) => {
  if (!search) return null;
  const inStack = matchStacks(search, allFrames);
  const inTask = matchTasks(search);
  const { rows, stack, task } = samples;
  const mask = new Uint8Array(rows);
  for (let row = 0; row < rows; row++) mask[row] = inStack[stack[row]] | inTask[task[row]];
  return mask;
});

/** @param {Mask} mask */
const copyOf = (mask) => mask?.slice() ?? new Uint8Array(samples.rows).fill(1);

// As with --threads, a task on no worker passes only if it is pinned to a chosen one.
const byWorker = memo((/** @type {Mask} */ given, /** @type {ReadonlySet<number>} */ chosen) => {
  if (chosen.size === 0) return given;
  const mask = copyOf(given);
  const passes = new Uint8Array(Math.max(...chosen) + 2);
  for (const worker of chosen) passes[worker + 1] = 1;
  const { rows, worker, task } = samples;
  for (let row = 0; row < rows; row++) {
    const at = (worker[row] < 0 ? tasks.pinned[task[row]] : worker[row]) + 1;
    mask[row] &= at < passes.length ? passes[at] : 0;
  }
  return mask;
});

const byGroup = memo((/** @type {Mask} */ given, /** @type {number} */ group) => {
  if (group < 0) return given;
  const mask = copyOf(given);
  const { rows, task } = samples;
  for (let row = 0; row < rows; row++) mask[row] &= Number(tasks.group[task[row]] === group);
  return mask;
});

const byTask = memo((/** @type {Mask} */ given, /** @type {number} */ followed) => {
  if (followed < 0) return given;
  const mask = copyOf(given);
  const { rows, task } = samples;
  for (let row = 0; row < rows; row++) mask[row] &= Number(task[row] === followed);
  return mask;
});

/**
 * A list of tasks or of groups ignores the choice made in it, so that another can be made.
 * @param {Readonly<import('#store').State>} state
 * @returns {{forGroups: Mask, forTasks: Mask, all: Mask}}
 */
export function masks(state) {
  const forGroups = byWorker(bySearch(state.search, state.allFrames), state.workers);
  const forTasks = byGroup(forGroups, state.group);
  return { forGroups, forTasks, all: byTask(forTasks, state.task) };
}
