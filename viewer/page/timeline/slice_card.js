// What the tooltip and the side panel say of a slice of the trace.
import { definitions, element } from '#dom';
import { frameList } from '#frames';
import { duration, moment } from '#numbers';
import { taskLink } from '#task_link';
import { sliceState, taskLabel, timeOf } from '#data/describe';
import { near, taskLanes, taskSlices } from '#data/lanes';
import { firstAtLeast } from '#data/order';
import {
  NO_TASK,
  PARKED,
  READY,
  RUNNING,
  UNKNOWN,
  facts,
  samples,
  slices,
  waits,
} from '#data/recording';
import { workerLine } from '#timeline/sample_card';

/**
 * The wait for a worker that the slice is, or that comes right before a run or after a parking.
 * @param {number} slice
 * @returns {number | undefined}
 */
function delayOf(slice) {
  const state = slices.state[slice];
  if (state === READY) return slice;
  const { rows, start } = taskSlices.at(slices.task[slice]);
  const at = rows.indexOf(slice, firstAtLeast(start, slices.start[slice]));
  const other = rows[state === RUNNING ? at - 1 : at + 1];
  const touches =
    slices.end[other] === slices.start[slice] || slices.start[other] === slices.end[slice];
  return touches && slices.state[other] === READY ? other : undefined;
}

/**
 * Of the samples that were taken during the slice, the nearest to a time; or -1.
 * @param {number} slice
 * @param {number} time
 */
function sampleOf(slice, time) {
  const [from, to] = [slices.start[slice], slices.end[slice]];
  const lane = taskLanes.at(slices.task[slice]);
  const [first, last] = near(lane, { from, to });
  let best = -1;
  for (let i = first, least = Infinity; i < last; i++) {
    const sample = lane.rows[i];
    const taken = timeOf(sample);
    if (samples.drop[sample] || taken < from || taken > to) continue;
    const distance = Math.max(lane.start[i] - time, time - lane.end[i]);
    if (distance < least) [best, least] = [sample, distance];
  }
  return best;
}

/** @param {number} task */
const whyUnknown = (task) =>
  task === NO_TASK
    ? 'The trace lost this worker’s events here.'
    : 'This is before the task’s first event, or a lost event may have changed its state.';

/**
 * @param {number} slice
 * @param {number} time
 */
export function sliceCard(slice, time) {
  const task = slices.task[slice];
  const wait = slices.wait[slice];
  const lost = slices.state[slice] === UNKNOWN;
  const cut = slices.start[slice] <= facts.from || slices.end[slice] >= facts.to;
  const length = duration(slices.end[slice] - slices.start[slice]);
  const delay = lost ? undefined : delayOf(slice);
  const waited =
    delay === undefined || delay === slice ? 0 : slices.end[delay] - slices.start[delay];
  const sample = sampleOf(slice, time);
  return [
    element('h2', {}, task === NO_TASK && lost ? 'Lost' : taskLabel(task)),
    definitions([
      ['State', sliceState(slice)],
      ['Duration', cut ? `at least ${length}` : length],
      ['From', moment(slices.start[slice], 1)],
      ['On', workerLine(slices.worker[slice])],
      ['Waits on', wait < 0 ? '' : waits.object[wait]],
      ['Held by', wait < 0 ? '' : taskLink(waits.holder[wait], slices.start[slice])],
      ['Woken by', delay === undefined ? '' : taskLink(slices.waker[delay], slices.start[delay])],
      [
        slices.state[slice] === PARKED ? 'Then ready for' : 'Was ready for',
        waited ? duration(waited) : '',
      ],
    ]),
    ...(lost ? [element('p', {}, whyUnknown(task))] : []),
    ...(sample < 0 ? [] : [frameList(samples.stack[sample])]),
  ];
}
