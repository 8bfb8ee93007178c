// Call trees and inverted trees, worked out only as far as they are looked at.
import { memo } from '#memo';
import { groupRows } from '#data/order';

/** @typedef {import('#data/recording').Tree} Tree */

/**
 * @typedef {object} Branch
 * @property {number} func 0 for the root.
 * @property {number} total
 * @property {number} self
 * @property {boolean} forks Whether it has children.
 * @property {(least?: number) => Branch[]} children Those heavier than `least`, heaviest first.
 */

/**
 * @param {Branch} a
 * @param {Branch} b
 */
const heaviestFirst = (a, b) => b.total - a.total || a.func - b.func;

const calleesIn = memo((/** @type {Tree} */ tree) =>
  groupRows(tree.caller.slice().fill(-1, 0, 1), tree.rows),
);

/**
 * @param {Tree} tree
 * @param {Float64Array} byStack
 */
function selfWeights(tree, byStack) {
  const self = new Float64Array(tree.rows);
  for (let stack = 0; stack < byStack.length; stack++) self[tree.leaf[stack]] += byStack[stack];
  return self;
}

/**
 * @param {Tree} tree
 * @param {Float64Array} byStack
 */
export function topDown(tree, byStack) {
  const self = selfWeights(tree, byStack);
  const total = self.slice();
  for (let node = tree.rows - 1; node > 0; node--) total[tree.caller[node]] += total[node];
  const { first, rows } = calleesIn(tree);

  /** @type {(node: number) => Branch} */
  const branchAt = (node) => ({
    func: tree.func[node],
    total: total[node],
    self: self[node],
    forks: total[node] > self[node],
    children(least = 0) {
      const found = [];
      for (let i = first[node]; i < first[node + 1]; i++) {
        if (total[rows[i]] > least) found.push(branchAt(rows[i]));
      }
      return found.sort(heaviestFirst);
    },
  });
  return branchAt(0);
}

/**
 * The root's children are the functions that samples ended in, and theirs are their callers.
 * @param {Tree} tree
 * @param {Float64Array} byStack
 */
export function bottomUp(tree, byStack) {
  const self = selfWeights(tree, byStack);

  /**
   * A path is two entries: a leaf, which gives its weight, and the node reached above that leaf.
   * @param {number[]} paths
   * @param {boolean} atLeaves
   * @returns {Branch[]}
   */
  function split(paths, atLeaves) {
    /** @type {Map<number, {total: number, above: number[]}>} */
    const parts = new Map();
    for (let i = 0; i < paths.length; i += 2) {
      const leaf = paths[i];
      const node = paths[i + 1];
      let part = parts.get(tree.func[node]);
      if (!part) parts.set(tree.func[node], (part = { total: 0, above: [] }));
      part.total += self[leaf];
      if (tree.caller[node] !== 0) part.above.push(leaf, tree.caller[node]);
    }
    return [...parts]
      .map(([func, { total, above }]) => branch(func, total, atLeaves ? total : 0, above))
      .sort(heaviestFirst);
  }

  /** @type {(func: number, total: number, own: number, paths: number[]) => Branch} */
  function branch(func, total, own, paths) {
    /** @type {Branch[] | undefined} */
    let known;
    const children = (least = 0) =>
      (known ??= split(paths, func === 0)).filter((child) => child.total > least);
    return { func, total, self: own, forks: paths.length > 0, children };
  }

  const leaves = [];
  let total = 0;
  for (let node = 1; node < tree.rows; node++) {
    if (self[node] > 0) leaves.push(node, node);
    total += self[node];
  }
  return branch(0, total, 0, leaves);
}
