// Every task of one moment, grouped by state and stack as `fiberscope tasks` groups them.
import { element, faint, link } from '#dom';
import { frameList } from '#frames';
import { memo } from '#memo';
import { count, counted, duration } from '#numbers';
import { state, toggleGroup, update } from '#store';
import { taskLink } from '#task_link';
import { stateLabel, taskLabel, waitLabel } from '#data/describe';
import { masks } from '#data/filters';
import { rowsWhere } from '#data/order';
import { NO_TASK, RUNNING, groups, samples, stackGroups, tasks, waits } from '#data/recording';

const MOST_NAMES = 6;
// A group is a whole stack of elements, and so they are made a screenful or two at a time.
const GROUPS_AT_A_TIME = 100;

/** @param {Uint32Array} members Samples. */
function names(members) {
  /** @type {Map<number, number>} */
  const counts = new Map();
  for (const sample of members) {
    const group = tasks.group[samples.task[sample]];
    counts.set(group, (counts.get(group) ?? 0) + 1);
  }
  const links = [...counts]
    .sort((a, b) => b[1] - a[1])
    .slice(0, MOST_NAMES)
    .flatMap(([group, times], i) => [
      `${i ? ', ' : ''}${count(times)} `,
      link(groups.name[group], () => toggleGroup(group)),
    ]);
  return [...links, counts.size > MOST_NAMES ? ', …' : '', faint('; for example ')];
}

/**
 * @param {number} group
 * @param {Uint32Array} members Its samples that pass the filters.
 */
function card(group, members) {
  const [example] = members;
  const [task, wait] = [samples.task[example], samples.wait[example]];
  const waited = example === stackGroups.first[group] ? stackGroups.longestWait[group] : 0;
  const title = [
    stackGroups.crashed[group] ? 'Crashed: ' : stackGroups.inDoubt[group] ? 'In doubt: ' : '',
    `${counted(members.length, 'task')} ${stateLabel(example)}`,
    waited ? `${members.length > 1 ? ', the longest' : ''} for ${duration(waited)}` : '',
  ];
  const who = [...(members.length > 1 ? names(members) : []), taskLink(task) || taskLabel(task)];
  if (wait >= 0 && waits.object[wait]) who.push(faint(', which waits on '), waitLabel(wait));
  if (wait >= 0 && waits.holder[wait] !== NO_TASK) {
    who.push(faint(' held by '), taskLink(waits.holder[wait]));
  }
  return element(
    'article',
    {},
    element('h2', {}, ...title),
    element('p', {}, ...who),
    frameList(samples.stack[example], Infinity),
  );
}

/** @param {HTMLElement} panel */
export function mountMoment(panel) {
  let most = GROUPS_AT_A_TIME;
  const showMore = () => {
    most += GROUPS_AT_A_TIME;
    update();
  };
  /** @type {(mask: Uint8Array, measure: string, ...causes: unknown[]) => boolean} */
  const render = memo((mask, measure) => {
    /** @param {number} sample */
    const passes = (sample) =>
      mask[sample] &&
      (measure === 'wall' || (samples.state[sample] === RUNNING) === (measure === 'running'));
    const { rows, first } = stackGroups;
    const filled = Array.from({ length: rows }, (_, group) => ({
      group,
      members: rowsWhere(first[group + 1] - first[group], (i) => passes(first[group] + i)).map(
        (i) => first[group] + i,
      ),
    })).filter(({ members }) => members.length > 0);
    const rest = filled.length - most;
    panel.replaceChildren(
      ...filled.slice(0, most).map(({ group, members }) => card(group, members)),
      ...(rest > 0 ? [element('article', {}, link(counted(rest, 'more group'), showMore))] : []),
    );
    return filled.length > 0;
  });
  return () => render(masks(state).all, state.measure, state.allFrames, most);
}
