// The followed task: its totals, where it came from, and whom it waits for.
import { cycleOf } from '#deadlocks';
import { byId, definitions, element, faint, link } from '#dom';
import { frameList } from '#frames';
import { memo } from '#memo';
import { count, counted, duration, moment } from '#numbers';
import { NO_TASK_CHOSEN, state, update } from '#store';
import { taskLink } from '#task_link';
import { taskLabel, waitLabel, workerLabel } from '#data/describe';
import { near, taskLanes, taskSlices, workerSlices } from '#data/lanes';
import { NO_TASK, deadlocked, facts, groups, samples, slices, tasks, waits } from '#data/recording';
import { totalsOf } from '#details/task_totals';
import { sampleCard } from '#timeline/sample_card';
import { sliceCard } from '#timeline/slice_card';
import { showAround } from '#timeline/view';

/** @typedef {import('#dom').Child} Child */

const MOST_LISTED = 5;

/**
 * @param {string} title
 * @param {Child[][]} lines
 */
function section(title, lines, more = 0) {
  if (lines.length === 0) return [];
  const all = more > 0 ? [...lines, [faint(`and ${count(more)} more`)]] : lines;
  return [
    element('h3', {}, title),
    element('ul', {}, ...all.map((line) => element('li', {}, ...line))),
  ];
}

/**
 * @param {string} title
 * @param {number} stack Or -1.
 */
const stackSection = (title, stack) =>
  stack < 0 ? [] : [element('h3', {}, title), frameList(stack, Infinity)];

/**
 * The waits that had a holder, latest first.
 * @param {number} task
 */
function holders(task) {
  const all = [
    ...Array.from(taskLanes.at(task).rows, (sample) => [
      samples.start[sample],
      samples.wait[sample],
    ]),
    ...Array.from(taskSlices.at(task).rows, (slice) => [slices.start[slice], slices.wait[slice]]),
  ].filter(([, wait]) => wait >= 0 && waits.holder[wait] !== NO_TASK);
  all.sort(([one], [other]) => other - one);
  const distinct = [
    ...new Map(all.map(([, wait]) => [`${waits.holder[wait]} ${waitLabel(wait)}`, wait])).values(),
  ];
  const lines = distinct
    .slice(0, MOST_LISTED)
    .map((wait) => [waitLabel(wait), faint(' held by '), taskLink(waits.holder[wait])]);
  return section('Waited on', lines, distinct.length - MOST_LISTED);
}

/**
 * The other tasks that made it ready, the commonest first. Each link goes to its last wake-up.
 * @param {number} task
 */
function wakers(task) {
  /** @type {Map<number, {times: number, last: number}>} */
  const found = new Map();
  for (const slice of taskSlices.at(task).rows) {
    const waker = slices.waker[slice];
    if (waker === NO_TASK || waker === task) continue;
    found.set(waker, { times: (found.get(waker)?.times ?? 0) + 1, last: slices.start[slice] });
  }
  const lines = [...found]
    .sort(([, one], [, other]) => other.times - one.times)
    .slice(0, MOST_LISTED)
    .map(([waker, { times, last }]) => [
      taskLink(waker, last),
      faint(` ${counted(times, 'time')}`),
    ]);
  return section('Woken by', lines, found.size - MOST_LISTED);
}

/**
 * What a worker ran, by name.
 * @param {number} worker
 * @param {import('#data/recording').Range} range
 */
function meanwhile(worker, range) {
  const lane = workerSlices.at(worker);
  /** @type {Map<number, {time: number, turns: number}>} */
  const ran = new Map();
  const [first, last] = near(lane, range);
  for (let i = first; i < last; i++) {
    const group = tasks.group[slices.task[lane.rows[i]]];
    const { time, turns } = ran.get(group) ?? { time: 0, turns: 0 };
    const inside = Math.min(lane.end[i], range.to) - Math.max(lane.start[i], range.from);
    ran.set(group, { time: time + inside, turns: turns + 1 });
  }
  const lines = [...ran]
    .sort(([, one], [, other]) => other.time - one.time)
    .slice(0, MOST_LISTED)
    .map(([group, { time, turns }]) => [
      groups.name[group],
      faint(` for ${duration(time)} in ${counted(turns, 'turn')}`),
    ]);
  return section(`Meanwhile ${workerLabel(worker)} ran`, lines, ran.size - MOST_LISTED);
}

/** @param {number} task */
function longestDelay(task) {
  const lengthOf = (/** @type {number} */ slice) => slices.end[slice] - slices.start[slice];
  const ready = taskSlices.at(task).rows.filter((slice) => slices.delay[slice]);
  if (ready.length === 0) return [];
  const slice = ready.reduce((most, next) => (lengthOf(next) > lengthOf(most) ? next : most));
  const range = { from: slices.start[slice], to: slices.end[slice] };
  const waker = slices.waker[slice];
  const line = [
    link(`${duration(lengthOf(slice))} at ${moment(range.from, 1e6)}`, () => showAround(range)),
    ...(waker === NO_TASK ? [] : [faint(', woken by '), taskLink(waker, range.from)]),
  ];
  const { rows } = taskSlices.at(task);
  // Where slices were left out, the next one need not be its run, and the sums would be short.
  const worker = facts.shortestSlice ? -1 : (slices.worker[rows[rows.indexOf(slice) + 1]] ?? -1);
  return [...section('Longest delay', [line]), ...(worker < 0 ? [] : meanwhile(worker, range))];
}

const anyHolder = waits.holder.some((holder) => holder !== NO_TASK);

/** @param {number} task */
function sectionsOf(task) {
  const parent = tasks.parent[task];
  const member = deadlocked.task.indexOf(task);
  return [
    ...(member < 0 ? [] : [element('h3', {}, 'In a deadlock'), cycleOf(deadlocked.cycle[member])]),
    ...(anyHolder ? holders(task) : []),
    ...wakers(task),
    ...stackSection('Deadlocked in', member < 0 || facts.isMoment ? -1 : deadlocked.stack[member]),
    ...longestDelay(task),
    ...section('Parent', parent === NO_TASK ? [] : [[taskLink(parent)]]),
    ...stackSection('Spawned in', tasks.spawnStack[task]),
  ];
}

/** @param {number} task */
function totals(task) {
  const { exact, terms } = totalsOf(task);
  const title = `${exact ? 'Exact' : 'Sampled'} totals${state.range ? ' in the range' : ''}`;
  const any = terms.some(([, value]) => value);
  return [element('h3', {}, title), any ? definitions(terms) : 'None of it passes the filters.'];
}

/** The sample or the slice that was clicked. Of a moment, a task has only one. */
function pickedCard() {
  const { task, slice } = state;
  const sample = facts.isMoment && task >= 0 ? (taskLanes.at(task).rows[0] ?? -1) : state.sample;
  if (sample < 0 && slice < 0) return [];
  const [, ...card] =
    sample >= 0 ? sampleCard(sample, true) : sliceCard(slice, slices.start[slice]);
  return facts.isMoment
    ? card
    : [element('h3', {}, sample >= 0 ? 'This sample' : 'This slice'), ...card];
}

/**
 * A part of the panel, which is drawn again only when one of its causes changes.
 * @param {string} id
 * @param {() => Child[]} content
 * @returns {(...causes: unknown[]) => void}
 */
function part(id, content) {
  const host = byId('task').appendChild(element('section', { id }));
  return memo(() => host.replaceChildren(...content()));
}

const renderTitle = part('task-title', () => [
  element('h2', {}, taskLabel(Math.max(state.task, NO_TASK))),
  link('Close', () => update(NO_TASK_CHOSEN)),
]);
const renderTotals = part('task-totals', () =>
  state.task < 0 || facts.isMoment ? [] : totals(state.task),
);
const renderPicked = part('picked', pickedCard);
const renderTies = part('ties', () =>
  state.task < 0 || facts.tasksMerged ? [] : sectionsOf(state.task),
);

export function renderTaskPanel() {
  const { task, sample, slice, marker, range, workers, search, tags, source, allFrames } = state;
  byId('task').hidden = Math.max(task, sample, slice) < 0 || marker >= 0;
  if (byId('task').hidden) return;
  renderTitle(task);
  renderTotals(task, range, workers, search, tags, source, allFrames);
  renderPicked(task, sample, slice, allFrames);
  renderTies(task, allFrames);
}
