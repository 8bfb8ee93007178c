// What the user has chosen. Values are replaced and never changed, so that memo() can compare them.
import { RUNNING, extent, facts, groups, hasTrace, samples, tags, tasks } from '#data/recording';

/** @typedef {import('#data/recording').Range} Range */

/**
 * @typedef {object} State
 * @property {Range} view What the timeline shows.
 * @property {Range | null} range What the details add up.
 * @property {ReadonlySet<number>} workers Empty for all.
 * @property {number} task The one followed, or -1.
 * @property {number} group Or -1.
 * @property {ReadonlySet<number>} tags A sample must have them all.
 * @property {string} search
 * @property {number} sample The one shown in full, or -1.
 * @property {number} slice Likewise.
 * @property {number} func The one whose source is shown, or -1 for the heaviest.
 * @property {boolean} findings Whether they are shown while nothing else is beside the details.
 * @property {number} marker The one shown in full, or -1.
 * @property {'running' | 'waiting' | 'wall' | 'allocated' | 'live'} measure
 * @property {number} by The dimension that colours the workers' lanes and roots the trees, or -1.
 * @property {boolean} allFrames
 * @property {'workers' | 'tasks'} lanes
 * @property {'name' | 'task' | 'state'} colour Of the workers' lanes.
 * @property {'busiest' | 'oldest'} order Of the tasks' lanes.
 * @property {'flame' | 'tree' | 'inverted' | 'tasks' | 'groups' | 'stalls' | 'markers' | 'tags'
 *   | 'source' | 'losses' | 'moment'} tab
 * @property {'trace' | 'samples'} source Of the tables of tasks and groups.
 * @property {readonly number[]} focus Functions from the flame graph's root down to the frame that
 *   it is zoomed to.
 * @property {ReadonlyMap<string, string>} sorts By the id of a table: the heading that sorts it,
 *   after a minus if in descending order.
 * @property {'system' | 'light' | 'dark'} theme
 */

export const NO_TASK_CHOSEN = { task: -1, sample: -1, slice: -1 };

/** @type {Pick<State, 'range' | 'workers' | 'task' | 'group' | 'tags' | 'search' | 'focus' | 'sample' | 'slice'>} */
export const NO_FILTERS = {
  range: null,
  workers: new Set(),
  ...NO_TASK_CHOSEN,
  group: -1,
  tags: new Set(),
  search: '',
  focus: [],
};

function namesTellTasksApart() {
  const named = new Uint8Array(groups.rows);
  for (let task = 1; task < tasks.rows; task++) named[tasks.group[task]] |= 1 - tasks.thread[task];
  return named.indexOf(1) !== named.lastIndexOf(1);
}

/** @type {Readonly<State>} */
export const INITIAL = {
  ...NO_FILTERS,
  view: extent,
  marker: -1,
  func: -1,
  findings: true,
  by: -1,
  measure: samples.state.includes(RUNNING) && !facts.isMoment ? 'running' : 'wall',
  allFrames: false,
  lanes: hasTrace || samples.worker.some((worker) => worker >= 0) ? 'workers' : 'tasks',
  colour: namesTellTasksApart() ? 'name' : 'task',
  order: 'busiest',
  tab: facts.isMoment ? 'moment' : 'flame',
  source: hasTrace ? 'trace' : 'samples',
  sorts: new Map(),
  theme: 'system',
};

/** @type {Readonly<State>} */
export const state = { ...INITIAL };

/** @type {(() => void)[]} */
const renderers = [];
let scheduled = false;

/** @param {(() => void)[]} added Called in order, at most once a frame. */
export function onRender(...added) {
  renderers.push(...added);
}

export function render() {
  scheduled = false;
  for (const renderer of renderers) renderer();
}

/** @type {unknown} What the last change to the state was a part of, if anything. */
export let gesture;

/**
 * @param {Partial<State>} [changes] None, to redraw for a reason that is not in the state.
 * @param {unknown} [partOf] Changes that follow one another with the same value here, as those of
 *   a drag do, are one step for Back and Forward.
 */
export function update(changes, partOf) {
  if (changes) gesture = partOf;
  Object.assign(state, changes);
  if (!scheduled) requestAnimationFrame(render);
  scheduled = true;
}

/**
 * The changes that follow a task. A filter on names stays, unless it would hide that task.
 * @param {number} task
 * @returns {Partial<State>}
 */
export const following = (task) => ({
  ...NO_TASK_CHOSEN,
  task,
  group: tasks.group[task] === state.group ? state.group : -1,
});

/** @param {number} task */
export const toggleTask = (task) => update(state.task === task ? NO_TASK_CHOSEN : following(task));

/** @param {number} group */
export function toggleGroup(group) {
  if (state.group === group) update({ group: -1 });
  else update({ group, ...(tasks.group[state.task] === group ? {} : NO_TASK_CHOSEN) });
}

/** @param {number} worker */
export function toggleWorker(worker) {
  const workers = new Set(state.workers);
  if (!workers.delete(worker)) workers.add(worker);
  update({ workers });
}

/** @param {number} tag It takes the place of any other in its dimension. */
export function toggleTag(tag) {
  const others = [...state.tags].filter((other) => tags.dimension[other] !== tags.dimension[tag]);
  update({ tags: new Set(state.tags.has(tag) ? others : [...others, tag]) });
}

/** A trace knows nothing of tags, and its figures would count whole tasks. */
export const canBeExact = () => hasTrace && state.tags.size === 0;

/** @param {number} func */
export const showSource = (func) => update({ tab: 'source', func });
