// What `fiberscope report` leads with, each a link to its evidence. It is about the whole page, and
// stands beside the tab that the page opens on until something else is chosen.
import { cycleOf } from '#deadlocks';
import { byId, element, faint, link } from '#dom';
import { count, counted, duration, share } from '#numbers';
import { INITIAL, NO_FILTERS, NO_TASK_CHOSEN, state, update } from '#store';
import { taskName } from '#data/describe';
import {
  NO_TASK,
  deadlocked,
  extent,
  facts,
  findings,
  runningKinds,
  tasks,
  waitingPlaces,
} from '#data/recording';
import { fitted } from '#timeline/view';

/** @typedef {Partial<import('#store').State>} Changes */

// In the order of Finding::Kind.
const [DEADLOCK, BLOCKED, STALL, PILE_UP] = [0, 1, 2, 3];

/**
 * The findings know nothing of the filters, and so their evidence begins without them.
 * @param {string} text
 * @param {Changes} changes
 */
function evidenceLink(text, changes) {
  const made = link(text, () => update({ ...NO_FILTERS, view: extent, by: -1, ...changes }));
  made.classList.add('wrapped');
  return made;
}

/**
 * @param {number} finding
 * @returns {Changes}
 */
function evidenceOf(finding) {
  const [kind, task] = [findings.kind[finding], findings.task[finding]];
  const ofKind = { group: tasks.group[task] };
  const ofTask = facts.tasksMerged || task === NO_TASK ? ofKind : { task };
  if (kind === DEADLOCK || kind === BLOCKED) return { ...ofTask, measure: 'wall' };
  if (kind === PILE_UP) return { ...ofKind, measure: 'waiting', lanes: 'tasks', order: 'oldest' };
  if (kind !== STALL) return { ...ofKind, measure: 'wall' };
  const [from, to] = [findings.from[finding], findings.to[finding]];
  const view = fitted(from - (to - from) / 2, to + (to - from) / 2);
  return { ...ofTask, range: { from, to }, view, measure: 'wall', lanes: 'workers' };
}

/** @param {number} finding */
function findingCard(finding) {
  const member =
    findings.kind[finding] === DEADLOCK ? deadlocked.task.indexOf(findings.task[finding]) : -1;
  return element(
    'article',
    {},
    evidenceLink(findings.title[finding], evidenceOf(finding)),
    ...(member < 0 ? [] : [cycleOf(deadlocked.cycle[member])]),
    ...findings.details[finding].split('\t').map((line) => element('p', {}, line)),
  );
}

/**
 * @param {number} time
 * @returns {string} How many tasks that is at a time.
 */
function tasksIn(time) {
  const number = time / facts.span;
  return number >= 10 || Number.isInteger(number) ? count(Math.round(number)) : number.toFixed(2);
}

/**
 * @param {string} title
 * @param {typeof runningKinds} table
 * @param {'running' | 'waiting'} measure
 * @param {(row: number) => [amount: string, where: string]} describe
 */
function activityList(title, table, measure, describe) {
  const items = Array.from(table.task, (task, row) => {
    const [amount, where] = describe(row);
    const name = evidenceLink(taskName(task), { group: tasks.group[task], measure });
    return element('li', {}, element('b', {}, amount), element('p', {}, name, ' ', faint(where)));
  });
  const [all, noun] =
    measure === 'running' ? [facts.runningKinds, 'more kind'] : [facts.waitingPlaces, 'more place'];
  if (all > table.rows) {
    const rest = evidenceLink(`and ${counted(all - table.rows, noun)}`, { tab: 'groups', measure });
    items.push(element('li', {}, element('b'), element('p', {}, rest)));
  }
  return items.length
    ? [element('h3', {}, title), element('ul', { id: `${measure}-kinds` }, ...items)]
    : [];
}

/** @type {(row: number) => [string, string]} */
function describeRunning(row) {
  const [time, kindTime] = [runningKinds.time[row], runningKinds.kindTime[row]];
  const where = `in ${runningKinds.place[row]}`;
  if (facts.isMoment) return [tasksIn(kindTime), where];
  return [
    share(kindTime, facts.runningTime),
    time === kindTime ? where : `${share(time, kindTime)} ${where}`,
  ];
}

/** @type {typeof describeRunning} */
const describeWaiting = (row) => [
  tasksIn(waitingPlaces.time[row]),
  `${waitingPlaces.state[row]} in ${waitingPlaces.place[row]}`,
];

export function mountFindings() {
  const [running, waiting] = facts.isMoment
    ? ['Running', 'Waiting']
    : [`Running, by kind: ${duration(facts.runningTime)}`, 'Waiting, in tasks on average'];
  const parts = [
    ...Array.from(findings.title.keys(), findingCard),
    ...activityList(running, runningKinds, 'running', describeRunning),
    ...activityList(waiting, waitingPlaces, 'waiting', describeWaiting),
  ];
  const panel = byId('findings');
  const close = link('Close', () => update({ findings: false }));
  const title = element('section', { className: 'title' }, element('h2', {}, 'Findings'), close);
  panel.append(title, ...parts);
  const button = byId('show-findings');
  button.hidden = parts.length === 0;
  button.onclick = () =>
    update({ ...NO_TASK_CHOSEN, marker: -1, tab: INITIAL.tab, findings: true });
  return () => {
    const covered = !byId('task').hidden || !byId('marker').hidden;
    panel.hidden = button.hidden || covered || !state.findings || state.tab !== INITIAL.tab;
  };
}
