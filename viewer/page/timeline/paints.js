// Decides the colour of each sample and slice.
import { memo, recycled } from '#memo';
import { EVERY, EVERY_SLICE } from '#data/filters';
import { rowsWhere, sortRows } from '#data/order';
import {
  NO_TASK,
  RUNNING,
  STATES,
  UNKNOWN,
  contexts,
  dimensions,
  extent,
  groups,
  samples,
  slices,
  tags,
  tasks,
} from '#data/recording';
import { exactRunning } from '#data/exact_totals';
import { tagIn } from '#data/tags';
import { FIGURES, addUpTasks, addUpTime, taskFigures } from '#data/totals';

export const TASK_COLOURS = 10;

/** Names from theme.css, in the order in which they stack up in a lane. A paint is an index. */
export const PAINTS = [
  ...Array.from({ length: TASK_COLOURS }, (_, i) => `task-${i}`),
  ...['other', 'running', 'ready', 'blocked', 'dropped', 'faded'],
  ...['sleeping', 'parked', 'new', 'thread', 'faded-wait'],
];
const OTHER = PAINTS.indexOf('other');
const DROPPED = PAINTS.indexOf('dropped');
export const BLOCKED = PAINTS.indexOf('blocked');
const THREAD = PAINTS.indexOf('thread');
const FADED_WAIT = PAINTS.indexOf('faded-wait');
const OF_STATE = Uint8Array.from(STATES, (name) => PAINTS.indexOf(name));
/** Paints before this one are strong colours, and the rest are backdrops. */
export const FADED = PAINTS.indexOf('faded');

/** For the whole recording, so that no filter changes a colour or the order of lanes. */
export const overall = addUpTasks(extent, EVERY, taskFigures());
// The trace also knows the tasks that were too brief for any sample.
exactRunning().forEach((time, task) => {
  if (time && !tasks.thread[task]) overall[task * FIGURES + RUNNING] = time;
});

function findColouredGroups() {
  const times = new Float64Array(groups.rows);
  tasks.group.forEach((group, task) => (times[group] += overall[task * FIGURES + RUNNING]));
  const running = (/** @type {number} */ group) => times[group];
  const ran = sortRows(rowsWhere(groups.rows, running), running, true);
  // Every worker's own stack is a group, and they would take all the colours.
  const ofFibers = new Uint8Array(groups.rows);
  for (let task = 1; task < tasks.rows; task++)
    ofFibers[tasks.group[task]] |= 1 - tasks.thread[task];
  const fibers = ran.filter((group) => ofFibers[group]);
  const coloured = [...(fibers.length ? fibers : ran).subarray(0, TASK_COLOURS)];
  return { coloured, more: ran.length > coloured.length };
}

/** The busiest groups have colours of their own, and the others share one. */
export const legendGroups = findColouredGroups();

const groupPaints = new Uint8Array(groups.rows).fill(OTHER);
legendGroups.coloured.forEach((group, paint) => (groupPaints[group] = paint));

/** @param {number} group */
export const groupColour = (group) => PAINTS[groupPaints[group]];

/**
 * @param {import('#store').State['colour']} colour
 * @param {number} task
 */
function runningPaint(colour, task) {
  if (colour === 'state') return OF_STATE[RUNNING];
  return colour === 'name' ? groupPaints[tasks.group[task]] : task % TASK_COLOURS;
}

/** The busiest tags of a dimension have colours of their own. */
export const colouring = memo((/** @type {number} */ dimension) => {
  const tagOf = tagIn(dimension);
  const ofContext = new Float64Array(contexts.rows);
  addUpTime(extent, EVERY, 'running', samples.context, ofContext);
  const running = new Float64Array(tags.rows);
  ofContext.forEach((time, context) => (running[tagOf[context]] += time));
  running[dimensions.none[dimension]] = 0;
  const timeOf = (/** @type {number} */ tag) => running[tag];
  const ran = sortRows(rowsWhere(tags.rows, timeOf), timeOf, true);
  const coloured = [...ran.subarray(0, TASK_COLOURS)];
  const paints = Uint8Array.from(tagOf, (tag) =>
    coloured.includes(tag) ? coloured.indexOf(tag) : OTHER,
  );
  return { tagOf, coloured, paints, more: ran.length > coloured.length };
});

/**
 * @param {import('#store').State['colour']} colour
 * @param {number} by A dimension, which takes the place of `colour`, or -1.
 */
function paintSamples(colour, by) {
  const { rows, drop, blocked, state } = samples;
  const [owner, ofOwner] =
    by < 0
      ? [samples.task, new Uint8Array(tasks.rows).map((_, task) => runningPaint(colour, task))]
      : [samples.context, colouring(by).paints];
  const paints = new Uint8Array(rows);
  for (let row = 0; row < rows; row++) {
    if (drop[row]) paints[row] = DROPPED;
    else if (blocked[row]) paints[row] = BLOCKED;
    else paints[row] = state[row] === RUNNING ? ofOwner[owner[row]] : OF_STATE[state[row]];
  }
  return paints;
}

/** @param {import('#store').State['colour']} colour */
function paintSlices(colour) {
  // To the trace, a worker that sleeps on its own stack is running.
  const ofTask = tasks.thread.map((thread, task) => (thread ? THREAD : runningPaint(colour, task)));
  const { rows, state, task } = slices;
  const paints = new Uint8Array(rows);
  for (let row = 0; row < rows; row++) {
    if (state[row] === UNKNOWN) paints[row] = task[row] === NO_TASK ? DROPPED : FADED_WAIT;
    else paints[row] = state[row] === RUNNING ? ofTask[task[row]] : OF_STATE[state[row]];
  }
  return paints;
}

/** Indexed by twice a paint, plus 1 if the sample passes the filters. */
const AFTER_FADING = Uint8Array.from(
  PAINTS.flatMap((_, paint) => [paint < FADED ? FADED : FADED_WAIT, paint]),
);

/** @param {Uint8Array} every The mask that passes all of a table. */
function fader(every) {
  const storage = recycled(new Uint8Array(every.length));
  return memo((/** @type {Uint8Array} */ paints, /** @type {Uint8Array} */ mask) =>
    mask === every ? paints : fade(paints, mask, storage()),
  );
}

/**
 * @param {Uint8Array} paints
 * @param {Uint8Array} mask
 * @param {Uint8Array} faded
 */
function fade(paints, mask, faded) {
  const after = AFTER_FADING;
  for (let row = 0; row < faded.length; row++) faded[row] = after[2 * paints[row] + mask[row]];
  return faded;
}

/** By sample. */
export const statePaints = paintSamples('state', -1);
export const chosenPaints = memo(paintSamples);
export const fadedForWorkers = fader(EVERY);
export const fadedForTasks = fader(EVERY);

/** By slice. */
export const sliceStatePaints = paintSlices('state');
export const chosenSlicePaints = memo(paintSlices);
export const fadedSlicesForWorkers = fader(EVERY_SLICE);
export const fadedSlicesForTasks = fader(EVERY_SLICE);
