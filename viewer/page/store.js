// What the user has chosen. Values are replaced and never changed, so that memo() can compare them.
import { RUNNING, extent, groups, hasTrace, samples, tags, tasks } from '#data/recording';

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
 * @property {number} marker The one shown in full, or -1.
 * @property {'running' | 'waiting' | 'wall' | 'allocated' | 'live'} measure
 * @property {number} by The dimension that colours the workers' lanes and roots the trees, or -1.
 * @property {boolean} allFrames
 * @property {'workers' | 'tasks'} lanes
 * @property {'name' | 'task' | 'state'} colour Of the workers' lanes.
 * @property {'busiest' | 'oldest'} order Of the tasks' lanes.
 * @property {'flame' | 'tree' | 'inverted' | 'tasks' | 'groups' | 'stalls' | 'markers' | 'tags'} tab
 * @property {'trace' | 'samples'} source Of the tables of tasks and groups.
 * @property {boolean} dark
 */

/** @type {Pick<State, 'range' | 'workers' | 'task' | 'group' | 'tags' | 'search'>} */
export const NO_FILTERS = {
  range: null,
  workers: new Set(),
  task: -1,
  group: -1,
  tags: new Set(),
  search: '',
};

function namesTellTasksApart() {
  const named = new Uint8Array(groups.rows);
  for (let task = 1; task < tasks.rows; task++) named[tasks.group[task]] |= 1 - tasks.thread[task];
  return named.indexOf(1) !== named.lastIndexOf(1);
}

/** @type {Readonly<State>} */
export const state = {
  ...NO_FILTERS,
  view: extent,
  marker: -1,
  by: -1,
  measure: samples.state.includes(RUNNING) ? 'running' : 'wall',
  allFrames: false,
  lanes: hasTrace || samples.worker.some((worker) => worker >= 0) ? 'workers' : 'tasks',
  colour: namesTellTasksApart() ? 'name' : 'task',
  order: 'busiest',
  tab: 'flame',
  source: hasTrace ? 'trace' : 'samples',
  dark: matchMedia('(prefers-color-scheme: dark)').matches,
};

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

/** @param {Partial<State>} changes None, to redraw for a reason that is not in the state. */
export function update(changes = {}) {
  Object.assign(state, changes);
  if (!scheduled) requestAnimationFrame(render);
  scheduled = true;
}

/** @param {number} task */
export const toggleTask = (task) => update({ task: state.task === task ? -1 : task, group: -1 });

/** @param {number} group */
export const toggleGroup = (group) =>
  update({ group: state.group === group ? -1 : group, task: -1 });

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
