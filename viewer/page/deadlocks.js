// Announces each cycle of waits above everything else, and draws it.
import { byId, element, faint } from '#dom';
import { count, counted, moment } from '#numbers';
import { taskLink } from '#task_link';
import { taskName, waitLabel } from '#data/describe';
import { groupRows } from '#data/order';
import { deadlocked, facts, tasks } from '#data/recording';

const MOST_CYCLES = 20;
const MOST_MEMBERS = 8;

const cycles = (deadlocked.cycle.at(-1) ?? -1) + 1;
const { first, rows } = groupRows(deadlocked.cycle, cycles);

/** @param {number} cycle */
const membersOf = (cycle) => [...rows.subarray(first[cycle], first[cycle + 1])];

/** @param {number} member */
function linkTo(member) {
  const task = deadlocked.task[member];
  return taskLink(task, undefined, `${taskName(task)} #${tasks.id[task]}`);
}

/** @param {number[]} members */
function announcement(members) {
  const since = members.reduce((last, member) => Math.max(last, deadlocked.since[member]), 0);
  const steps = members
    .slice(0, MOST_MEMBERS)
    .flatMap((member, i) => [
      `${i ? ', which' : ''} waits on ${waitLabel(member, deadlocked)} held by `,
      linkTo(members[(i + 1) % members.length]),
    ]);
  const end =
    members.length > MOST_MEMBERS ? `, and so on round ${count(members.length)} tasks.` : '.';
  const title = element(
    'b',
    {},
    facts.isMoment ? 'Deadlock: ' : `Deadlock, seen from ${moment(since, 1e6)}: `,
  );
  return element('li', {}, title, linkTo(members[0]), ...steps, end);
}

/**
 * Boxes in a column, with an arrow from each task to the holder of what it waits on. The style
 * sheet draws the last arrow, which goes back to the top.
 * @param {number} cycle
 */
export function cycleOf(cycle) {
  const members = membersOf(cycle);
  /** @type {import('#dom').Child[][]} */
  const steps = members.slice(0, MOST_MEMBERS).map((member) => {
    const wait = `waits on ${waitLabel(member, deadlocked)} held by`;
    return [linkTo(member), wait];
  });
  if (members.length > MOST_MEMBERS) {
    steps.push([faint(counted(members.length - MOST_MEMBERS, 'more task')), 'in turn wait for']);
  }
  const items = steps.map(([task, wait]) =>
    element('li', {}, element('b', {}, task), element('p', {}, wait)),
  );
  return element('ol', { className: 'cycle', ariaLabel: 'A cycle of waits' }, ...items);
}

export function showDeadlocks() {
  const list = byId('deadlocks');
  for (let cycle = 0; cycle < Math.min(cycles, MOST_CYCLES); cycle++) {
    list.append(announcement(membersOf(cycle)));
  }
  if (cycles > MOST_CYCLES) {
    list.append(element('li', {}, `And ${counted(cycles - MOST_CYCLES, 'more deadlock')}.`));
  }
}
