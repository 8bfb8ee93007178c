// Where the followed task came from, and whom it waits for. Hidden if none of that is known.
import { byId, element, faint, link } from '#dom';
import { memo } from '#memo';
import { count, duration, moment } from '#numbers';
import { NO_FILTERS, state, update } from '#store';
import { frameLabels, taskLabel, waitLabel } from '#data/describe';
import { taskLanes, taskSlices, wasSeen } from '#data/lanes';
import { NO_TASK, deadlocked, facts, samples, slices, stacks, tasks, waits } from '#data/recording';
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
    update({ ...NO_FILTERS, task, ...(stuck || !ran ? { time: 'wall' } : {}) }),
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
  const place = stacks.place[stack];
  const items = frameLabels(stack, state.allFrames).map((label) =>
    element('li', { title: label }, label),
  );
  return [
    element('h3', {}, place ? `${title} (${place})` : title),
    element('ol', { className: 'code' }, ...items),
  ];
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
  return section('Longest delay', [line]);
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

export const renderTaskPanel = () => render(state.task, state.allFrames);
