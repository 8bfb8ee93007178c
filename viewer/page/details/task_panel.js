// Where the followed task came from, and whom it waits for. Hidden if none of that is known.
import { byId, element, faint, link } from '#dom';
import { memo } from '#memo';
import { count, counted, duration, moment } from '#numbers';
import { NO_FILTERS, state, update } from '#store';
import { frameLabels, taskLabel, waitLabel, workerLabel } from '#data/describe';
import { near, taskLanes, taskSlices, wasSeen, workerSlices } from '#data/lanes';
import { NO_TASK, deadlocked, facts, groups, samples, slices, tasks, waits } from '#data/recording';
import { showAround } from '#timeline/view';

/** @typedef {import('#dom').Child} Child */

const MOST_LISTED = 5;

/**
 * Other filters could hide all of the task, and so they go.
 * @param {number} task
 */
export function taskLink(task, label = taskLabel(task)) {
  if (!wasSeen(task) || facts.tasksMerged) return label;
  const ran = taskLanes.at(task).rows.some((sample) => samples.worker[sample] >= 0);
  const stuck = deadlocked.task.includes(task);
  return link(label, () =>
    update({ ...NO_FILTERS, task, ...(stuck || !ran ? { measure: 'wall' } : {}) }),
  );
}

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
function stackSection(title, stack) {
  if (stack < 0) return [];
  const items = frameLabels(stack, state.allFrames).map((label) =>
    element('li', { title: label }, label),
  );
  return [element('h3', {}, title), element('ol', { className: 'code' }, ...items)];
}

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
    ...(waker === NO_TASK ? [] : [faint(', woken by '), taskLink(waker)]),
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
    ...(anyHolder ? holders(task) : []),
    ...stackSection('Deadlocked in', member < 0 ? -1 : deadlocked.stack[member]),
    ...longestDelay(task),
    ...section('Parent', parent === NO_TASK ? [] : [[taskLink(parent)]]),
    ...stackSection('Spawned in', tasks.spawnStack[task]),
  ];
}

/** @type {(task: number, ...causes: unknown[]) => void} */
const render = memo((task) => {
  const sections = task < 0 || facts.tasksMerged ? [] : sectionsOf(task);
  const panel = byId('task');
  panel.hidden = sections.length === 0;
  if (!panel.hidden) panel.replaceChildren(element('h2', {}, taskLabel(task)), ...sections);
});

export const renderTaskPanel = () => render(state.marker < 0 ? state.task : -1, state.allFrames);
