// What the tooltip and the side panel say of a sample.
import { copyable, definitions, element } from '#dom';
import { frameList } from '#frames';
import { count, duration, moment } from '#numbers';
import { taskLink } from '#task_link';
import {
  cyclesOf,
  dropOf,
  stateLabel,
  taskLabel,
  taskPointer,
  timeOf,
  workerLabel,
} from '#data/describe';
import { NO_TASK, drops, facts, samples, waits, workers } from '#data/recording';
import { contextLabel } from '#data/tags';

/** @param {number} worker */
export function workerLine(worker) {
  if (worker < 0) return '';
  const parts = [workerLabel(worker), workers.name[worker], `tid ${workers.tid[worker]}`];
  return parts.filter(Boolean).join(', ');
}

/**
 * @param {number} sample
 * @param {boolean} kept Whether it stays open, so that its buttons can be reached.
 */
export function sampleCard(sample, kept = false) {
  const value = kept ? copyable : String;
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
      ['State', `${samples.blocked[sample] ? 'sleeping, ' : ''}${stateLabel(sample)}`],
      ['In', contextLabel(samples.context[sample])],
      ['Waits on', wait < 0 ? '' : value(waits.object[wait])],
      ['Held by', wait < 0 ? '' : taskLink(waits.holder[wait])],
      ['On', workerLine(samples.worker[sample])],
      ['Task pointer', value(taskPointer(task))],
      ['Time', facts.isMoment ? '' : moment(timeOf(sample), 1000)],
      ['Cycles', facts.hasCycles ? value(String(cyclesOf(sample))) : ''],
      ['Covers', length === facts.period ? '' : duration(length)],
      ['Weight', weight === length ? '' : duration(weight)],
      [dropped ? 'Lost' : 'Merged', attempts > 1 ? `${count(attempts)} samples` : ''],
    ]),
    dropped
      ? element('p', {}, `${drops.cause[dropOf(sample)]}; ${drops.remedy[dropOf(sample)]}`)
      : frameList(samples.stack[sample], kept ? Infinity : undefined),
  ];
}
