// What the tooltip says of a sample.
import { definitions, element, faint } from '#dom';
import { count, counted, duration, moment } from '#numbers';
import { state } from '#store';
import {
  cyclesOf,
  dropOf,
  frameLabels,
  holderLabel,
  stateLabel,
  taskLabel,
  taskPointer,
  timeOf,
  workerLabel,
} from '#data/describe';
import { NO_TASK, drops, facts, samples, stacks, waits, workers } from '#data/recording';
import { contextLabel } from '#data/tags';

/** @param {number} stack */
export function frameList(stack, most = 16) {
  const labels = frameLabels(stack, state.allFrames);
  const items = labels.slice(0, most).map((label) => element('li', {}, label));
  if (labels.length > most) {
    items.push(element('li', {}, faint(`and ${counted(labels.length - most, 'caller')}`)));
  }
  return element('ol', { className: 'code' }, ...items);
}

/** @param {number} worker */
export function workerLine(worker) {
  if (worker < 0) return '';
  const parts = [workerLabel(worker), workers.name[worker], `tid ${workers.tid[worker]}`];
  return parts.filter(Boolean).join(', ');
}

/** @param {number} sample */
export function sampleCard(sample) {
  const task = samples.task[sample];
  const wait = samples.wait[sample];
  const attempts = samples.attempts[sample];
  const dropped = samples.drop[sample] !== 0;
  const length = samples.end[sample] - samples.start[sample];
  const weight = samples.weight[sample];
  const title = task === NO_TASK && dropped ? 'Dropped' : taskLabel(task);
  return [
    element('h2', {}, title),
    definitions([
      ['State', stateLabel(sample)],
      ['In', contextLabel(samples.context[sample])],
      ['Waits on', wait < 0 ? '' : waits.object[wait]],
      ['Held by', holderLabel(wait)],
      ['On', workerLine(samples.worker[sample])],
      ['Task pointer', taskPointer(task)],
      ['Time', moment(timeOf(sample), 1000)],
      ['Cycles', facts.hasCycles ? String(cyclesOf(sample)) : ''],
      ['Covers', length === facts.period ? '' : duration(length)],
      ['Weight', weight === length ? '' : duration(weight)],
      [dropped ? 'Lost' : 'Merged', attempts > 1 ? `${count(attempts)} samples` : ''],
      ['Source', stacks.place[samples.stack[sample]]],
    ]),
    dropped
      ? element('p', {}, drops.explanation[dropOf(sample)])
      : frameList(samples.stack[sample]),
  ];
}
