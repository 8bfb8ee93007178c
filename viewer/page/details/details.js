// The tabs under the timeline. Only the one in front does any work.
import { byId, element, faint } from '#dom';
import { memo } from '#memo';
import { NO_FILTERS, canBeExact, state, update } from '#store';
import { bottomUp } from '#data/branches';
import { facts, samples } from '#data/recording';
import { filtersInForce, renderChips } from '#details/chips';
import { mountExactGroupTable, mountExactTaskTable } from '#details/exact_tables';
import { mountFindings } from '#details/findings';
import { mountFlame } from '#details/flame';
import { mountLossTable } from '#details/loss_table';
import { mountMarkerTable, renderMarkerPanel } from '#details/marker_table';
import { mountMoment } from '#details/moment';
import { isOfBytes, selectedRoot, selectedStacks, wallTime } from '#details/selection';
import { mountSource } from '#details/source';
import { mountStallTable } from '#details/stall_table';
import { mountTagTable } from '#details/tag_table';
import { renderTaskPanel } from '#details/task_panel';
import { mountGroupTable, mountTaskTable } from '#details/task_tables';
import { renderTotal } from '#details/total';
import { mountTreeTable } from '#details/tree_table';

/** @typedef {import('#data/branches').Branch} Branch */

/**
 * @param {string} label
 * @param {Partial<import('#store').State>} changes
 */
const offer = (label, changes) => element('button', { onclick: () => update(changes) }, label);

function frontPanel() {
  const { tab, source } = state;
  if (source === 'samples' || !canBeExact()) return tab;
  return tab === 'tasks' ? 'exact-tasks' : tab === 'groups' ? 'exact-groups' : tab;
}

/** @returns {[title: string, advice: string, ...offers: Node[]]} */
function explainEmptiness() {
  const offers = filtersInForce().length ? [offer('Remove all filters', NO_FILTERS)] : [];
  /** @type {(noun: string) => ReturnType<typeof explainEmptiness>} */
  const none = (noun) => [
    'Nothing matches',
    `No ${noun} passes all of the filters above.`,
    ...offers,
  ];
  if (state.tab === 'stalls' || state.tab === 'markers') return none(state.tab.slice(0, -1));
  if (state.tab === 'losses') return none('dropped sample');
  if (frontPanel() !== state.tab) return none('slice');
  if (isOfBytes()) return none(`${state.measure === 'live' ? 'live' : 'sampled'} allocation`);
  if (facts.isMoment) return none('task');
  if (samples.rows === 0) {
    return facts.filtered
      ? ['No sample passed the filters', 'Run fiberscope view again with fewer of them.']
      : ['This recording has no samples', 'The program may have ended before the first tick.'];
  }
  if (!wallTime()) return none('sample');
  const advice =
    state.measure === 'waiting' && !facts.allTasks
      ? 'Record with --all-tasks to see where parked tasks wait.'
      : `No sample of a ${state.measure} task passes the filters.`;
  return [
    `No ${state.measure} time here`,
    advice,
    offer('Show wall time', { measure: 'wall' }),
    ...offers,
  ];
}

/** @type {(...causes: unknown[]) => void} */
const renderEmptiness = memo(() => {
  const [title, advice, ...offers] = explainEmptiness();
  byId('empty').replaceChildren(
    element('h2', {}, title),
    faint(advice),
    element('p', {}, ...offers),
  );
});

const invert = memo(bottomUp);

function invertedRoot() {
  const { tree, byStack } = selectedStacks();
  return invert(tree, byStack);
}

/**
 * @param {() => Branch} rootOf
 * @param {(root: Branch) => void} render
 */
const stackPanel = (rootOf, render) => () => {
  render(rootOf());
  return rootOf().total > 0;
};

export function mountDetails() {
  /** Each draws itself, and returns whether it has anything to show. */
  const panels = {
    flame: stackPanel(selectedRoot, mountFlame(byId('flame'))),
    tree: stackPanel(selectedRoot, mountTreeTable(byId('tree'), false)),
    inverted: stackPanel(invertedRoot, mountTreeTable(byId('inverted'), true)),
    tasks: mountTaskTable(byId('tasks')),
    groups: mountGroupTable(byId('groups')),
    'exact-tasks': mountExactTaskTable(byId('exact-tasks')),
    'exact-groups': mountExactGroupTable(byId('exact-groups')),
    stalls: mountStallTable(byId('stalls')),
    markers: mountMarkerTable(byId('markers')),
    tags: mountTagTable(byId('tags')),
    losses: mountLossTable(byId('losses')),
    source: mountSource(byId('source')),
    moment: mountMoment(byId('moment')),
  };
  const renderFindings = mountFindings();
  return () => {
    const front = frontPanel();
    renderChips();
    renderTotal(front !== state.tab);
    renderTaskPanel();
    renderMarkerPanel();
    renderFindings();
    for (const panel of Object.keys(panels)) byId(panel).hidden = panel !== front;
    const filled = panels[front]();
    byId('empty').hidden = filled;
    if (!filled) renderEmptiness(selectedStacks(), front);
  };
}
