// What was recorded, and what the reader should know before trusting it.
import { byId, element } from '#dom';
import { count, counted, duration, plural, share } from '#numbers';
import { wasSeen } from '#data/lanes';
import {
  command,
  dimensions,
  facts,
  hasTrace,
  markers,
  pauses,
  samples,
  slices,
  tasks,
  warnings,
  workers,
} from '#data/recording';

function countAttempts() {
  let recorded = 0;
  let dropped = 0;
  for (let row = 0; row < samples.rows; row++) {
    if (samples.drop[row]) dropped += samples.attempts[row];
    else recorded += samples.attempts[row];
  }
  return { recorded, dropped };
}

function notices() {
  const lines = warnings.map((text) => `Warning: ${text}.`);
  if (facts.skipped) {
    lines.push(
      `This window begins ${duration(facts.skipped)} into the run. Times count from there.`,
    );
  }
  if (facts.filtered) lines.push('This page holds only the samples that passed the filters given.');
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

  const { recorded, dropped } = countAttempts();
  const fibers = tasks.thread.reduce(
    (sum, thread, task) => sum + Number(task > 0 && !thread && wasSeen(task)),
    0,
  );
  const items = [
    [duration(facts.duration), `at ${count(Math.round(facts.achievedHz))} Hz`],
    [count(workers.rows), plural(workers.rows, 'worker')],
    [count(fibers), plural(fibers, facts.tasksMerged ? 'task name' : 'task')],
    [count(recorded), plural(recorded, 'sample')],
    [count(dropped), dropped ? `dropped (${share(dropped, recorded + dropped)})` : 'dropped'],
  ];
  if (hasTrace) items.push([count(slices.rows), plural(slices.rows, 'slice')]);
  const paused = pauses.end.reduce((sum, end, pause) => sum + end - pauses.start[pause], 0);
  if (paused) items.push([duration(paused), 'paused']);
  byId('facts').append(
    ...items.map(([value, words]) => element('li', {}, element('b', {}, value), ` ${words}`)),
  );
  byId('notices').append(...notices().map((text) => element('li', {}, text)));
}
