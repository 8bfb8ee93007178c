// Zones, labels and phases. A tag is one of them, a context is a list of tags, and a dimension is
// all zones, all phases, or all labels with one key. Each dimension also has a tag for having none.
import { memo } from '#memo';
import { groupRows } from '#data/order';
import { contexts, dimensions, functions, tags, treeOf } from '#data/recording';

/** @typedef {import('#data/recording').Tree} Tree */

/** @param {number} context */
export const tagsOf = (context) =>
  contexts.tag.subarray(contexts.first[context], contexts.first[context + 1]);

/** @param {number} context */
export const contextLabel = (context) =>
  Array.from(tagsOf(context), (tag) => tags.name[tag]).join(', ');

/** @param {number} tag */
export const isNone = (tag) => dimensions.none[tags.dimension[tag]] === tag;

/**
 * By context: its tag in the dimension, and of nested zones the innermost.
 * @param {number} dimension
 */
export function tagIn(dimension) {
  const found = new Int32Array(contexts.rows).fill(dimensions.none[dimension]);
  const { first, tag } = contexts;
  for (let context = 0; context < found.length; context++) {
    for (let i = first[context]; i < first[context + 1]; i++) {
      if (tags.dimension[tag[i]] === dimension) found[context] = tag[i];
    }
  }
  return found;
}

/**
 * By context: 1 if it has a tag that is marked.
 * @param {Uint8Array} marks By tag.
 */
export function contextsWithAny(marks) {
  const found = new Uint8Array(contexts.rows);
  const { first, tag } = contexts;
  for (let context = 0; context < found.length; context++) {
    for (let i = first[context]; i < first[context + 1]; i++) found[context] |= marks[tag[i]];
  }
  return found;
}

/** By context: 1 if it has every one of the tags. */
export const contextsWithAll = memo((/** @type {ReadonlySet<number>} */ chosen) => {
  const passes = new Uint8Array(contexts.rows).fill(1);
  for (const tag of chosen) {
    const marks = new Uint8Array(tags.rows);
    marks[tag] = 1;
    const found = isNone(tag)
      ? tagIn(tags.dimension[tag]).map((own) => marks[own])
      : contextsWithAny(marks);
    for (let context = 0; context < passes.length; context++) passes[context] &= found[context];
  }
  return passes;
});

/**
 * Calls `visit` once for each tag that a context counts towards, including those for having none.
 * @param {(context: number) => unknown} wanted
 * @param {(context: number, tag: number) => void} visit
 */
export function forEachTag(wanted, visit) {
  const { first, tag } = contexts;
  const tagSeenIn = new Int32Array(tags.rows).fill(-1);
  for (let context = 0; context < contexts.rows; context++) {
    if (!wanted(context)) continue;
    for (let i = first[context]; i < first[context + 1]; i++) {
      if (tagSeenIn[tag[i]] !== context) visit(context, tag[i]);
      tagSeenIn[tag[i]] = tagSeenIn[dimensions.none[tags.dimension[tag[i]]]] = context;
    }
    for (const none of dimensions.none) if (tagSeenIn[none] !== context) visit(context, none);
  }
}

/**
 * The call tree with a dimension's tags for roots. Its stacks are its own, given for each row.
 * @param {{stack: Int32Array, context: Int32Array}} table
 * @param {boolean} allFrames
 * @param {number} dimension Or -1 for the tree as it is.
 * @returns {{tree: Tree, stack: Int32Array}}
 */
export function groupedTree(table, allFrames, dimension) {
  const plain = treeOf(allFrames);
  if (dimension < 0) return { tree: plain, stack: table.stack };
  const [caller, func, place] = [[0], [0], [0]];
  /** @type {(above: number, called: number, at?: number) => number} */
  const addNode = (above, called, at = 0) => {
    func.push(called);
    place.push(at);
    return caller.push(above) - 1;
  };

  /** @type {Map<number, number>} */
  const groups = new Map();
  const rootOf = new Int32Array(contexts.rows).map((_, context) => {
    const own = tagsOf(context).filter((tag) => tags.dimension[tag] === dimension);
    let node = 0;
    for (const tag of own.length ? own : [dimensions.none[dimension]]) {
      const key = node * tags.rows + tag;
      if (!groups.has(key)) groups.set(key, addNode(node, functions.rows + tag));
      node = groups.get(key) ?? 0;
    }
    return node;
  });

  // One group at a time, so that an array can tell which nodes have been copied for it.
  const { rows } = groupRows(
    table.context.map((context) => rootOf[context]),
    caller.length,
  );
  const copiedFor = new Int32Array(plain.rows);
  const copy = new Int32Array(plain.rows);
  const stack = new Int32Array(rows.length);
  const path = [];
  for (const row of rows) {
    const root = rootOf[table.context[row]];
    copiedFor[0] = copy[0] = root;
    const leaf = plain.leaf[table.stack[row]];
    for (let node = leaf; copiedFor[node] !== root; node = plain.caller[node]) path.push(node);
    for (let node; (node = path.pop());) {
      copiedFor[node] = root;
      copy[node] = addNode(copy[plain.caller[node]], plain.func[node], plain.place[node]);
    }
    stack[row] = copy[leaf];
  }
  const leaf = Int32Array.from(caller.keys());
  const tree = {
    rows: leaf.length,
    caller: Int32Array.from(caller),
    func: Int32Array.from(func),
    place: Int32Array.from(place),
    leaf,
  };
  return { tree, stack };
}
