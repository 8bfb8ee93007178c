// The tabs under the timeline. Only the one in front does any work.
import { byId, element, faint } from '#dom';
import { memo } from '#memo';
import { NO_FILTERS, state, update } from '#store';
import { bottomUp, topDown } from '#data/branches';
import { masks } from '#data/filters';
import { extent, facts, samples, treeOf } from '#data/recording';
import { addUpStacks } from '#data/totals';
import { mountExactGroupTable, mountExactTaskTable } from '#details/exact_tables';
import { mountFlame } from '#details/flame';
import { filtersInForce, renderSelection, selectedStacks } from '#details/selection';
import { mountStallTable } from '#details/stall_table';
import { renderTaskPanel } from '#details/task_panel';
import { mountGroupTable, mountTaskTable } from '#details/task_tables';
import { mountTreeTable } from '#details/tree_table';

/** @typedef {import('#data/branches').Branch} Branch */

/**
 * @param {string} label
 * @param {Partial<import('#store').State>} changes
 */
const offer = (label, changes) => element('button', { onclick: () => update(changes) }, label);

function frontPanel() {
  const { tab, source } = state;
  if (source === 'samples') return tab;
  return tab === 'tasks' ? 'exact-tasks' : tab === 'groups' ? 'exact-groups' : tab;
}

/** @returns {[title: string, advice: string, ...offers: Node[]]} */
function explainEmptiness() {
  const offers = filtersInForce().length ? [offer('Remove all filters', NO_FILTERS)] : [];
  if (state.tab === 'stalls' || frontPanel() !== state.tab) {
    const noun = state.tab === 'stalls' ? 'stall' : 'slice';
    return ['Nothing matches', `No ${noun} passes all of the filters above.`, ...offers];
  }
  if (samples.rows === 0) {
    return facts.filtered
      ? ['No sample passed the filters', 'Run fiberscope view again with fewer of them.']
      : ['This recording has no samples', 'The program may have ended before the first tick.'];
  }
  if (addUpStacks(state.range ?? extent, masks(state).all, 'wall').total === 0) {
    return ['Nothing matches', 'No sample passes all of the filters above.', ...offers];
  }
  const advice =
    state.time === 'waiting' && !facts.allTasks
      ? 'Record with --all-tasks to see where parked tasks wait.'
      : `No sample of a ${state.time} task passes the filters.`;
  return [
    `No ${state.time} time here`,
    advice,
    offer('Show wall time', { time: 'wall' }),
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

/**
 * @param {typeof topDown} grow
 * @param {(root: Branch) => void} render
 */
function stackPanel(grow, render) {
  const rootOf = memo(grow);
  return () => {
    const { byStack, total } = selectedStacks();
    render(rootOf(treeOf(state.allFrames), byStack));
    return total > 0;
  };
}

export function mountDetails() {
  /** Each draws itself, and returns whether it has anything to show. */
  const panels = {
    flame: stackPanel(topDown, mountFlame(byId('flame'))),
    tree: stackPanel(topDown, mountTreeTable(byId('tree'), false)),
    inverted: stackPanel(bottomUp, mountTreeTable(byId('inverted'), true)),
    tasks: mountTaskTable(byId('tasks')),
    groups: mountGroupTable(byId('groups')),
    'exact-tasks': mountExactTaskTable(byId('exact-tasks')),
    'exact-groups': mountExactGroupTable(byId('exact-groups')),
    stalls: mountStallTable(byId('stalls')),
  };
  return () => {
    renderSelection();
    renderTaskPanel();
    const front = frontPanel();
    for (const panel of Object.keys(panels)) byId(panel).hidden = panel !== front;
    const filled = panels[front]();
    byId('empty').hidden = filled;
    if (!filled) renderEmptiness(selectedStacks(), front);
  };
}
