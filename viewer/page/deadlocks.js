// Announces each cycle of waits above everything else.
import { byId, element } from '#dom';
import { count, counted, moment } from '#numbers';
import { taskName, waitLabel } from '#data/describe';
import { groupRows } from '#data/order';
import { deadlocked, tasks } from '#data/recording';
import { taskLink } from '#details/task_panel';

const MOST_CYCLES = 20;
const MOST_MEMBERS = 8;

/** @param {number} member */
function linkTo(member) {
  const task = deadlocked.task[member];
  return taskLink(task, `${taskName(task)} #${tasks.id[task]}`);
}

/** @param {number[]} members */
function announcement(members) {
  const since = members.reduce((last, member) => Math.max(last, deadlocked.since[member]), 0);
  const steps = members
    .slice(0, MOST_MEMBERS)
    .flatMap((member, i) => [
      `${i ? ', which' : ''} waits on ${waitLabel(deadlocked.wait[member])} held by `,
      linkTo(members[(i + 1) % members.length]),
    ]);
  const end =
    members.length > MOST_MEMBERS ? `, and so on round ${count(members.length)} tasks.` : '.';
  const title = element('b', {}, `Deadlock, seen from ${moment(since, 1e6)}: `);
  return element('li', {}, title, linkTo(members[0]), ...steps, end);
}

export function showDeadlocks() {
  const cycles = (deadlocked.cycle.at(-1) ?? -1) + 1;
  const { first, rows } = groupRows(deadlocked.cycle, cycles);
  const list = byId('deadlocks');
  for (let cycle = 0; cycle < Math.min(cycles, MOST_CYCLES); cycle++) {
    list.append(announcement([...rows.subarray(first[cycle], first[cycle + 1])]));
  }
  if (cycles > MOST_CYCLES) {
    list.append(element('li', {}, `And ${counted(cycles - MOST_CYCLES, 'more deadlock')}.`));
  }
}
