// What was recorded, and what the reader should know before trusting it.
import { byId, element, link } from '#dom';
import { count, counted, duration, plural, share } from '#numbers';
import { update } from '#store';
import { dropped, wasSeen } from '#data/lanes';
import { rowsWhere, sumOf } from '#data/order';
import {
  command,
  dimensions,
  facts,
  filters,
  hasTrace,
  markers,
  pauses,
  samples,
  slices,
  tasks,
  warnings,
  workers,
} from '#data/recording';

function notices() {
  const lines = warnings.map((text) => `Warning: ${text}.`);
  if (facts.skipped) {
    lines.push(
      `This window begins ${duration(facts.skipped)} into the run. Times count from there.`,
    );
  }
  if (facts.filtered) {
    lines.push(`This page holds only the samples that passed the filters ${filters.join(' ')}`);
  }
  if (!facts.allTasks && !facts.parkedUnlisted) {
    lines.push(
      `Only running tasks were sampled${facts.recordings > 1 ? ' in some recordings' : ''}. ` +
        'Record with --all-tasks to see where the others wait.',
    );
  }
  if (facts.slot) {
    lines.push(
      `This recording has more than ${count(facts.mostSamples)} samples, so like samples are ` +
        `merged within slots of ${duration(facts.slot)}` +
        `${facts.tasksMerged ? ', and tasks that share a name are shown as one' : ''}. ` +
        'Totals are exact; a range that cuts a slot is estimated. ' +
        'For every sample, view a part with --from and --to.',
    );
  }
  if (facts.tasksMerged && dimensions.rows) {
    lines.push(`Samples have lost the labels that take over ${facts.mostLabelValues} values.`);
  }
  if (facts.traced && facts.tasksMerged) lines.push('The trace is left out for the same reason.');
  if (facts.lostEvents && !facts.traced) {
    lines.push(`${counted(facts.lostEvents, 'event')} lost, so some spawn stacks may be missing.`);
  } else if (facts.lostEvents) {
    lines.push(
      `The trace lost ${counted(facts.lostEvents, 'event')}. Its gaps are red in the workers’ ` +
        'lanes, and a state that they put in doubt is unknown.',
    );
  }
  if (hasTrace && !facts.hasWakes) {
    lines.push('The trace has no wake-ups, so a task that was ready shows as parked.');
  }
  if (facts.shortestSlice) {
    lines.push(
      `The trace has more than ${count(facts.mostSlices)} slices, so those shorter than ` +
        `${duration(facts.shortestSlice)} are left out. The tables still count them, unless a ` +
        'range or workers are chosen. For every slice, view a part with --from and --to.',
    );
  }
  if (facts.allMarkers > markers.rows) {
    lines.push(
      `Of ${count(facts.allMarkers)} markers, the page holds ${count(markers.rows)}: the longest of ` +
        'each name, or instants spread evenly. For all, view a part with --from and --to.',
    );
  }
  if (facts.countersThinned)
    lines.push('Counters with many values keep only their peaks and troughs.');
  return lines;
}

export function showHeader() {
  const title = command.join(' ') || `process ${facts.pid}`;
  document.title = `${title} – fiberscope`;
  Object.assign(byId('command'), { textContent: title, title });

  const recorded = sumOf(samples.recorded);
  const seen = rowsWhere(tasks.rows, (task) => task > 0 && !tasks.thread[task] && wasSeen(task));
  const fibers = facts.tasksMerged
    ? new Set(seen.map((task) => tasks.group[task])).size
    : seen.length;
  const lost = `dropped (${share(dropped, recorded + dropped)})`;
  /** @type {[value: string, words: import('#dom').Child][]} */
  const items = [
    [
      duration(facts.duration),
      `at ${count(Math.round(facts.achievedHz))} Hz${facts.recordings > 1 ? ' on average' : ''}`,
    ],
    [count(workers.rows), plural(workers.rows, 'worker')],
    [count(fibers), plural(fibers, facts.tasksMerged ? 'task name' : 'task')],
    [count(recorded), plural(recorded, 'sample')],
    [count(dropped), dropped ? link(lost, () => update({ tab: 'losses' })) : 'dropped'],
  ];
  if (facts.isMoment) items.splice(0, 4, ['One moment', `of process ${facts.pid}`], items[1]);
  if (hasTrace) items.push([count(slices.rows), plural(slices.rows, 'slice')]);
  const paused = pauses.end.reduce((sum, end, pause) => sum + end - pauses.start[pause], 0);
  if (paused) items.push([duration(paused), 'paused']);
  byId('facts').append(
    ...items.map(([value, words]) => element('li', {}, element('b', {}, value), ' ', words)),
  );
  byId('notices').append(...notices().map((text) => element('li', {}, text)));
}
