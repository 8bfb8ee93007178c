// A lane for each worker, coloured by what it ran.
import { toggleWorker } from '#store';
import { themed } from '#theme';
import { sliceState, stateLabel, taskLabel, workerLabel } from '#data/describe';
import { masks, sliceMasks } from '#data/filters';
import { taskLanes, taskSlices, workerLanes, workerSlices, workerStalls } from '#data/lanes';
import {
  RUNNING,
  facts,
  hasTrace,
  samples,
  slices,
  stalls,
  tags,
  tasks,
  workers,
} from '#data/recording';
import { Bands } from '#timeline/bands';
import {
  chosenPaints,
  chosenSlicePaints,
  colouring,
  fadedForWorkers,
  fadedSlicesForWorkers,
} from '#timeline/paints';
import { SampleLane } from '#timeline/sample_lane';
import { SliceLane } from '#timeline/slice_lane';
import { StallLane } from '#timeline/stall_lane';
import { xOf } from '#timeline/view';

const STALL_BAND = 7;
const SAMPLE_BAND = 8;
const HEIGHT =
  (workers.rows <= 4 ? 44 : workers.rows <= 8 ? 32 : 22) +
  (stalls.rows ? STALL_BAND : 0) +
  (hasTrace ? SAMPLE_BAND : 0);
const KEYS = [...workers.id.keys()];
// Any more would hide the lanes that they join.
const MOST_HOPS = 200;

/**
 * @param {number} sample
 * @param {number} by
 */
function caption(sample, by) {
  if (samples.blocked[sample]) return `${stateLabel(sample)}: ${taskLabel(samples.task[sample])}`;
  if (samples.state[sample] !== RUNNING || samples.drop[sample]) return stateLabel(sample);
  if (by < 0) return taskLabel(samples.task[sample]);
  return tags.name[colouring(by).tagOf[samples.context[sample]]];
}

/** @param {number} slice */
const sliceCaption = (slice) =>
  slices.state[slice] !== RUNNING || tasks.thread[slices.task[slice]]
    ? sliceState(slice)
    : taskLabel(slices.task[slice]);

const [runs, runsOfTasks] = hasTrace ? [slices, taskSlices] : [samples, taskLanes];

/**
 * Pairs of runs between which the task went from one worker to another.
 * @param {number} task
 * @param {import('#data/recording').Range} range
 */
function hopsOf(task, { from, to }) {
  const hops = [];
  let last = -1;
  for (const run of runsOfTasks.at(task).rows) {
    if (runs.worker[run] < 0) continue;
    const moved = last >= 0 && runs.worker[last] !== runs.worker[run];
    if (moved && runs.start[run] >= from) hops.push([last, run]);
    if (runs.start[run] >= to || hops.length > MOST_HOPS) break;
    last = run;
  }
  return hops.length > MOST_HOPS ? [] : hops;
}

/**
 * @param {Readonly<import('#store').State>} state
 * @returns {import('#timeline/tracks').Track}
 */
export function workerTrack(state) {
  const paints = fadedForWorkers(chosenPaints(state.colour, state.by), masks(state).all);
  const slicePaints = fadedSlicesForWorkers(chosenSlicePaints(state.colour), sliceMasks(state).all);
  /** @param {number} worker */
  const contentOf = (worker) => {
    const sampled = new SampleLane(workerLanes.at(worker), paints, (sample) =>
      caption(sample, state.by),
    );
    // Slices have no tags to be coloured by.
    /** @type {import('#timeline/bands').Band[]} */
    const bands =
      hasTrace && state.by < 0
        ? [
            { content: new SliceLane(workerSlices.at(worker), slicePaints, sliceCaption) },
            { content: sampled, height: SAMPLE_BAND },
          ]
        : [{ content: sampled }];
    if (stalls.rows)
      bands.unshift({ content: new StallLane(workerStalls.at(worker)), height: STALL_BAND });
    return new Bands(bands);
  };
  return {
    name: 'workers',
    keys: KEYS,
    height: HEIGHT,
    lane: (worker) => ({
      label: workerLabel(worker),
      detail: `${workers.name[worker]}${workers.outsider[worker] ? ' (foreign)' : ''}`,
      chosen: state.workers.has(worker),
      choose: () => toggleWorker(worker),
      content: contentOf(worker),
    }),
    overlay(context, scale, top) {
      if (state.task < 0 || (hasTrace ? facts.shortestSlice : facts.slot)) return;
      const yOf = (/** @type {number} */ run) => top + (runs.worker[run] + 0.5) * HEIGHT;
      context.beginPath();
      for (const [left, arrived] of hopsOf(state.task, scale)) {
        const x = xOf(scale, runs.start[arrived]);
        context.moveTo(xOf(scale, runs.end[left]), yOf(left));
        context.lineTo(x, yOf(arrived));
        context.moveTo(x + 1.5, yOf(arrived));
        context.arc(x, yOf(arrived), 1.5, 0, 2 * Math.PI);
      }
      context.strokeStyle = themed('text');
      context.stroke();
    },
  };
}
