// Places a call tree's frames. Those too narrow to see are left out, with all below them.

/** @typedef {import('#data/branches').Branch} Branch */

/**
 * @typedef {object} Box
 * @property {Branch} branch
 * @property {Box | undefined} parent
 * @property {Box | undefined} child The heaviest.
 * @property {number} depth
 * @property {number} x
 * @property {number} width
 */

const NARROWEST = 1;

/**
 * The boxes of each depth, from left to right.
 * @param {Branch} root
 * @param {readonly number[]} focus Functions from the root down to the frame that gets the whole width. It
 *   is followed as far as the tree has it.
 * @param {number} width
 */
export function layOutFlame(root, focus, width) {
  /** @type {Box} */
  let focused = { branch: root, parent: undefined, child: undefined, depth: 0, x: 0, width };
  const rows = [[focused]];
  for (const func of focus) {
    const branch = focused.branch.children().find((child) => child.func === func);
    if (!branch) break;
    const parent = focused;
    focused = parent.child = { branch, parent, child: undefined, depth: rows.length, x: 0, width };
    rows.push([focused]);
  }

  const perWeight = width / focused.branch.total;
  for (let above = [focused]; ;) {
    /** @type {Box[]} */
    const row = [];
    for (const parent of above) {
      let x = parent.x;
      for (const branch of parent.branch.children(NARROWEST / perWeight)) {
        const box = {
          branch,
          parent,
          child: undefined,
          depth: rows.length,
          x,
          width: branch.total * perWeight,
        };
        parent.child ??= box;
        row.push(box);
        x += box.width;
      }
    }
    if (row.length === 0) return { rows, focused };
    rows.push((above = row));
  }
}

/**
 * @param {Box} box
 * @returns {number[]} A focus on it.
 */
export function pathTo(box) {
  const path = [];
  for (let at = box; at.parent; at = at.parent) path.push(at.branch.func);
  return path.reverse();
}
