// A lane for each worker, coloured by what it ran.
import { toggleWorker } from '#store';
import { themed } from '#theme';
import { stateLabel, taskLabel, workerLabel } from '#data/describe';
import { masks } from '#data/filters';
import { taskLanes, workerLanes } from '#data/lanes';
import { RUNNING, facts, samples, workers } from '#data/recording';
import { chosenPaints, fadedForWorkers } from '#timeline/paints';
import { SampleLane } from '#timeline/sample_lane';
import { xOf } from '#timeline/view';

const HEIGHT = workers.rows <= 4 ? 44 : workers.rows <= 8 ? 32 : 22;
const KEYS = [...workers.id.keys()];
// Any more would hide the lanes that they join.
const MOST_HOPS = 200;

/** @param {number} sample */
const caption = (sample) =>
  samples.state[sample] === RUNNING && !samples.drop[sample]
    ? taskLabel(samples.task[sample])
    : stateLabel(sample);

/**
 * Pairs of samples between which the task went from one worker to another.
 * @param {number} task
 * @param {import('#data/recording').Range} range
 */
function hopsOf(task, { from, to }) {
  const hops = [];
  let last = -1;
  for (const sample of taskLanes.at(task).rows) {
    if (samples.worker[sample] < 0) continue;
    const moved = last >= 0 && samples.worker[last] !== samples.worker[sample];
    if (moved && samples.start[sample] >= from) hops.push([last, sample]);
    if (samples.start[sample] >= to || hops.length > MOST_HOPS) break;
    last = sample;
  }
  return hops.length > MOST_HOPS ? [] : hops;
}

/**
 * @param {Readonly<import('#store').State>} state
 * @returns {import('#timeline/tracks').Track}
 */
export function workerTrack(state) {
  const paints = fadedForWorkers(chosenPaints(state.colour), masks(state).all);
  return {
    name: 'workers',
    keys: KEYS,
    height: HEIGHT,
    lane: (worker) => ({
      label: workerLabel(worker),
      detail: workers.name[worker],
      chosen: state.workers.has(worker),
      choose: () => toggleWorker(worker),
      content: new SampleLane(workerLanes.at(worker), paints, caption),
    }),
    overlay(context, scale, top) {
      if (state.task < 0 || facts.slot) return;
      const yOf = (/** @type {number} */ sample) => top + (samples.worker[sample] + 0.5) * HEIGHT;
      context.beginPath();
      for (const [left, arrived] of hopsOf(state.task, scale)) {
        const x = xOf(scale, samples.start[arrived]);
        context.moveTo(xOf(scale, samples.end[left]), yOf(left));
        context.lineTo(x, yOf(arrived));
        context.moveTo(x + 1.5, yOf(arrived));
        context.arc(x, yOf(arrived), 1.5, 0, 2 * Math.PI);
      }
      context.strokeStyle = themed('text');
      context.stroke();
    },
  };
}
