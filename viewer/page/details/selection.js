// What the filters in force add up to, by stack.
import { memo } from '#memo';
import { bytes } from '#numbers';
import { state } from '#store';
import { topDown } from '#data/branches';
import { timeLabel } from '#data/describe';
import { allocationMasks, masks } from '#data/filters';
import { addUpBytes } from '#data/heap';
import { sumOf } from '#data/order';
import { allocations, extent, samples } from '#data/recording';
import { groupedTree } from '#data/tags';
import { addUpTime } from '#data/totals';

/** @typedef {import('#store').State} State */

export const isOfBytes = (measure = state.measure) => measure === 'allocated' || measure === 'live';

/** @param {number} weight In the measure chosen. */
export const amount = (weight) => (isOfBytes() ? bytes(weight) : timeLabel(weight));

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
  return { ...sums, tree, byStack, total: sumOf(byStack) };
}

const addUp = memo(addUpStacks);

export function selectedStacks(measure = state.measure, add = addUp) {
  const [table, masksOf] = isOfBytes(measure) ? [allocations, allocationMasks] : [samples, masks];
  const grouped = treeFor(table, state.allFrames, state.by);
  return add(state.range ?? extent, masksOf(state).all, measure, grouped);
}

const addUpWall = memo(addUpStacks);

export const wallTime = () => selectedStacks('wall', addUpWall).total;

const rootOf = memo(topDown);

/** Of the call tree. */
export function selectedRoot() {
  const { tree, byStack } = selectedStacks();
  return rootOf(tree, byStack);
}
