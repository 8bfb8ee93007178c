// A lane for each task, coloured by its state.
import { memo } from '#memo';
import { toggleTask } from '#store';
import { sliceState, stateLabel, taskName, taskNumber, workerLabel } from '#data/describe';
import { EVERY, markTasks, masks, sliceMasks } from '#data/filters';
import { taskLanes, taskSlices } from '#data/lanes';
import { gather, rowsWhere, sortRows } from '#data/order';
import { NO_TASK, RUNNING, samples, slices, tasks } from '#data/recording';
import { FIGURES } from '#data/totals';
import {
  fadedForTasks,
  fadedSlicesForTasks,
  groupColour,
  overall,
  sliceStatePaints,
  statePaints,
} from '#timeline/paints';
import { SampleLane } from '#timeline/sample_lane';
import { SliceLane } from '#timeline/slice_lane';

/** @typedef {Readonly<import('#store').State>} State */
/** @typedef {import('#timeline/tracks').Track} Track */

export const FOLLOWED_HEIGHT = 26;

/** @param {number} sample */
const caption = (sample) =>
  samples.state[sample] === RUNNING && samples.worker[sample] >= 0 && !samples.drop[sample]
    ? workerLabel(samples.worker[sample])
    : stateLabel(sample);

/** @param {number} slice */
const sliceCaption = (slice) =>
  slices.worker[slice] >= 0 ? workerLabel(slices.worker[slice]) : sliceState(slice);

const inOrder = memo((/** @type {State['order']} */ order) => {
  const rows = rowsWhere(tasks.rows, (task) => task !== NO_TASK);
  if (order === 'oldest') return rows;
  return sortRows(rows, (task) => overall[task * FIGURES + RUNNING], true);
});

const passing = memo((/** @type {Uint8Array} */ mask, /** @type {Uint8Array} */ sliceMask) => {
  const passes = new Uint8Array(tasks.rows);
  if (mask === EVERY) return passes.fill(1);
  return markTasks(markTasks(passes, samples.task, mask), slices.task, sliceMask);
});

/** By task: when its first sample or slice starts, and when its last ends. */
const lives = memo(() => {
  const born = new Float64Array(tasks.rows).fill(Infinity);
  const gone = new Float64Array(tasks.rows);
  for (const { task, start, end } of [samples, slices]) {
    for (let row = 0; row < task.length; row++) {
      born[task[row]] = Math.min(born[task[row]], start[row]);
      gone[task[row]] = Math.max(gone[task[row]], end[row]);
    }
  }
  return { born, gone };
});

const listed = memo(
  (
    /** @type {Uint32Array} */ rows,
    /** @type {Uint8Array} */ passes,
    /** @type {State['view']} */ view,
  ) => {
    const { born, gone } = lives();
    const shown = (/** @type {number} */ task) =>
      passes[task] && born[task] < view.to && gone[task] > view.from;
    return gather(
      rows,
      rowsWhere(rows.length, (i) => shown(rows[i])),
    );
  },
);

/**
 * @param {State} state
 * @param {Uint8Array} paints
 * @param {Uint8Array} slicePaints
 * @returns {Track['lane']}
 */
const laneMaker = (state, paints, slicePaints) => (task) => ({
  label: taskName(task),
  detail: taskNumber(task),
  colour: groupColour(tasks.group[task]),
  chosen: task === state.task,
  choose: () => toggleTask(task),
  content: taskSlices.has(task)
    ? new SliceLane(taskSlices.at(task), slicePaints, sliceCaption)
    : new SampleLane(taskLanes.at(task), paints, caption),
});

/**
 * Only the tasks that pass the filters and were alive in the time shown.
 * @param {State} state
 * @returns {Track}
 */
export function taskTrack(state) {
  const mask = masks(state).forTasks;
  const sliceMask = sliceMasks(state).forTasks;
  return {
    name: `${state.order} tasks`,
    keys: listed(inOrder(state.order), passing(mask, sliceMask), state.view),
    height: 20,
    lane: laneMaker(
      state,
      fadedForTasks(statePaints, mask),
      fadedSlicesForTasks(sliceStatePaints, sliceMask),
    ),
  };
}

/**
 * @param {State} state
 * @returns {Track}
 */
export const followedTrack = (state) => ({
  name: 'followed',
  keys: state.task < 0 ? [] : [state.task],
  height: FOLLOWED_HEIGHT,
  pinned: true,
  lane: laneMaker(state, statePaints, sliceStatePaints),
});
