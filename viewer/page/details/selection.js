// The bar that lists the filters in force, and what they add up to.
import { byId, element, faint } from '#dom';
import { memo } from '#memo';
import { bytes, counted, duration, moment, share } from '#numbers';
import { NO_FILTERS, state, toggleTag, update } from '#store';
import { taskLabel, workerLabel } from '#data/describe';
import { allocationMasks, masks } from '#data/filters';
import { addUpBytes } from '#data/heap';
import { allocations, extent, facts, groups, samples, tags, workers } from '#data/recording';
import { groupedTree } from '#data/tags';
import { addUpTime } from '#data/totals';

/** @typedef {import('#store').State} State */

export const isOfBytes = () => state.measure === 'allocated' || state.measure === 'live';

/** @param {number} weight In the measure chosen. */
export const amount = (weight) => (isOfBytes() ? bytes(weight) : duration(weight));

const treeFor = memo(groupedTree);

/**
 * @param {typeof extent} range
 * @param {Uint8Array} mask
 * @param {State['measure']} measure
 * @param {ReturnType<typeof groupedTree>} grouped
 */
function addUpStacks(range, mask, measure, { tree, stack }) {
  const byStack = new Float64Array(tree.leaf.length);
  const sums =
    measure === 'allocated' || measure === 'live'
      ? addUpBytes(range, mask, measure === 'live', stack, byStack)
      : addUpTime(range, mask, measure, stack, byStack);
  return { ...sums, tree, byStack, total: byStack.reduce((sum, weight) => sum + weight, 0) };
}

const addUp = memo(addUpStacks);

export function selectedStacks(measure = state.measure, add = addUp) {
  const [table, masksOf] = isOfBytes() ? [allocations, allocationMasks] : [samples, masks];
  const grouped = treeFor(table, state.allFrames, state.by);
  return add(state.range ?? extent, masksOf(state).all, measure, grouped);
}

export const hasWallTime = () => selectedStacks('wall', addUpStacks).total > 0;

/** @param {import('#data/recording').Range} range */
function rangeLabel({ from, to }) {
  const { period } = facts;
  const step = from % period || to % period ? Math.min(period, to - from) / 100 : period;
  return `${moment(from, step)} – ${moment(to, step)}`;
}

/** @returns {[remove: () => void, label: string][]} */
export function filtersInForce() {
  const { range, group, task, search } = state;
  const chosen = [...state.workers].sort((a, b) => a - b);
  const workerList =
    chosen.length > 1
      ? `workers ${chosen.map((worker) => workers.id[worker]).join(', ')}`
      : chosen.map(workerLabel).join();
  /** @param {keyof typeof NO_FILTERS} key */
  const without = (key) => () => update({ [key]: NO_FILTERS[key] });
  /** @type {(tag: number) => [() => void, string]} */
  const ofTag = (tag) => [() => toggleTag(tag), tags.name[tag]];
  /** @type {ReturnType<typeof filtersInForce>} */
  const all = [
    [without('range'), range ? rangeLabel(range) : ''],
    [without('workers'), workerList],
    [without('group'), group < 0 ? '' : `tasks named ${groups.name[group]}`],
    [without('task'), task < 0 ? '' : `following ${taskLabel(task)}`],
    ...Array.from(state.tags, ofTag),
    [without('search'), search && `matching “${search}”`],
  ];
  return all.filter(([, label]) => label);
}

export function removeLastFilter() {
  if (state.marker >= 0) update({ marker: -1 });
  else filtersInForce().at(-1)?.[0]();
}

/** @type {(...causes: unknown[]) => void} */
const renderChips = memo(() => {
  const chips = filtersInForce().map(([onclick, label]) =>
    element('button', { title: 'Remove this filter', onclick }, element('span', {}, label)),
  );
  const hint = 'Everything. Drag in the timeline to select a range; click a task to follow it.';
  byId('chips').replaceChildren(...(chips.length ? chips : [faint(hint)]));
});

function measureLabel() {
  const { measure } = state;
  if (isOfBytes()) return `${measure} memory`;
  return `${measure} time${facts.allTasks || measure === 'running' ? '' : ' of workers'}`;
}

const renderTotal = memo((/** @type {ReturnType<typeof addUpStacks>} */ sums) => {
  const kind = measureLabel();
  // Samples that a range cuts leave rounding errors.
  const part = sums.unmasked - sums.total < 1 ? '' : ` (${share(sums.total, sums.unmasked)})`;
  const words = ` of ${kind}${part} in ${counted(sums.recorded, 'sample')}`;
  const content = sums.total ? [element('b', {}, amount(sums.total)), words] : [`No ${kind}`];
  byId('total').replaceChildren(...content);
});

export function renderSelection() {
  renderChips(state.range, state.workers, state.group, state.task, state.tags, state.search);
  renderTotal(selectedStacks());
}
