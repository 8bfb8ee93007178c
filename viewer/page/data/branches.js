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
 * @property {() => [place: number, total: number][]} places Its lines, heaviest first.
 */

/**
 * @param {Branch} a
 * @param {Branch} b
 */
const heaviestFirst = (a, b) => b.total - a.total || a.func - b.func;

const calleesIn = memo((/** @type {Tree} */ tree) =>
  groupRows(tree.caller.slice().fill(-1, 0, 1), tree.rows),
);

/** @param {[place: number, weight: number][]} parts */
function byPlace(parts) {
  /** @type {Map<number, number>} */
  const sums = new Map();
  for (const [place, weight] of parts) sums.set(place, (sums.get(place) ?? 0) + weight);
  return [...sums].sort((a, b) => b[1] - a[1] || a[0] - b[0]);
}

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

  /**
   * @param {number[]} nodes The lines of one function.
   * @param {number} sum Of their totals.
   * @returns {Branch}
   */
  function branchOf(nodes, sum) {
    const own = nodes.reduce((all, node) => all + self[node], 0);
    return {
      func: tree.func[nodes[0]],
      total: sum,
      self: own,
      forks: nodes.some((node) => total[node] > self[node]),
      children: (least = 0) => (sum - own < least ? [] : calleesOf(nodes, least)),
      places: () => byPlace(nodes.map((node) => [tree.place[node], total[node]])),
    };
  }

  /** @type {(nodes: number[], least: number) => Branch[]} */
  function calleesOf(nodes, least) {
    /** @type {Map<number, {nodes: number[], sum: number}>} */
    const parts = new Map();
    for (const node of nodes) {
      for (let i = first[node]; i < first[node + 1]; i++) {
        const callee = rows[i];
        if (total[callee] <= 0) continue;
        let part = parts.get(tree.func[callee]);
        if (!part) parts.set(tree.func[callee], (part = { nodes: [], sum: 0 }));
        part.nodes.push(callee);
        part.sum += total[callee];
      }
    }
    const found = [];
    for (const part of parts.values())
      if (part.sum > least) found.push(branchOf(part.nodes, part.sum));
    return found.sort(heaviestFirst);
  }
  return branchOf([0], total[0]);
}

/**
 * The root's children are the functions that samples ended in, and theirs are their callers.
 * @param {Tree} tree
 * @param {Float64Array} byStack
 */
export function bottomUp(tree, byStack) {
  const self = selfWeights(tree, byStack);

  /**
   * A path is two entries: a leaf, which gives its weight, and a node at or above that leaf.
   * @param {number[]} paths
   * @param {boolean} atLeaves
   * @returns {Branch[]}
   */
  function split(paths, atLeaves) {
    /** @type {Map<number, {total: number, forks: boolean, paths: number[]}>} */
    const parts = new Map();
    for (let i = 0; i < paths.length; i += 2) {
      const leaf = paths[i];
      const node = atLeaves ? leaf : tree.caller[paths[i + 1]];
      if (node === 0) continue;
      let part = parts.get(tree.func[node]);
      if (!part) parts.set(tree.func[node], (part = { total: 0, forks: false, paths: [] }));
      part.total += self[leaf];
      part.forks ||= tree.caller[node] !== 0;
      part.paths.push(leaf, node);
    }
    return Array.from(parts, ([func, part]) => branch(func, atLeaves ? part.total : 0, part)).sort(
      heaviestFirst,
    );
  }

  /** @type {(func: number, own: number, part: {total: number, forks: boolean, paths: number[]}) => Branch} */
  function branch(func, own, { total, forks, paths }) {
    /** @type {Branch[] | undefined} */
    let known;
    const children = (least = 0) =>
      (known ??= split(paths, func === 0)).filter((child) => child.total > least);
    const places = () =>
      byPlace(
        Array.from({ length: paths.length / 2 }, (_, i) => [
          tree.place[paths[2 * i + 1]],
          self[paths[2 * i]],
        ]),
      );
    return { func, total, self: own, forks, children, places };
  }

  const paths = [];
  let total = 0;
  for (let node = 1; node < tree.rows; node++) {
    if (self[node] > 0) paths.push(node, node);
    total += self[node];
  }
  return branch(0, 0, { total, forks: total > 0, paths });
}

/**
 * The self and the total weight of each function or place. Recursion counts once.
 * @param {Tree} tree
 * @param {Float64Array} byStack
 * @param {Int32Array} keyOf By node.
 * @param {number} keys How many there are.
 * @returns {Float64Array} Self and total in turn.
 */
export function flatProfile(tree, byStack, keyOf, keys) {
  const sums = new Float64Array(2 * keys);
  const countedFor = new Int32Array(keys);
  selfWeights(tree, byStack).forEach((weight, leaf) => {
    if (weight <= 0) return;
    sums[2 * keyOf[leaf]] += weight;
    for (let node = leaf; node !== 0; node = tree.caller[node]) {
      if (countedFor[keyOf[node]] !== leaf) sums[2 * keyOf[node] + 1] += weight;
      countedFor[keyOf[node]] = leaf;
    }
  });
  return sums;
}
