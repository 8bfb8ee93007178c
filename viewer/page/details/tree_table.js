// The call tree and the inverted tree.
import { element, faint, highlighted, meter } from '#dom';
import { sourceLink } from '#frames';
import { memo } from '#memo';
import { share } from '#numbers';
import { state, update } from '#store';
import { functions } from '#data/recording';
import { Grid } from '#details/grid';
import { amount } from '#details/selection';

/** @typedef {import('#data/branches').Branch} Branch */
/** @typedef {{branch: Branch, depth: number, path: string, open: boolean}} Line */

const INDENT = 14;
const DEEPEST_INDENT = 40;
// A call tree begins with the branches that hold this much of the time open.
const OPEN_SHARE = 0.1;

/** @type {import('#details/grid').Column[]} */
const COLUMNS = [
  { title: 'Total', width: 84, numeric: true },
  { title: 'Share', width: 64, numeric: true },
  { title: '', width: 84, optional: true },
  { title: 'Self', width: 84, numeric: true },
  { title: 'Function', least: 260 },
  { title: 'Line', width: 190 },
];

/**
 * @param {Branch} root
 * @param {(branch: Branch, path: string) => boolean} isOpen
 */
function flatten(root, isOpen) {
  /** @type {Line[]} */
  const lines = [];
  // No recursion: a stack can be deeper than the browser's.
  const pending = [{ branch: root, depth: -1, path: '', open: true }];
  for (let line; (line = pending.pop());) {
    if (line.depth >= 0) lines.push(line);
    if (!line.open) continue;
    for (const branch of line.branch.children().reverse()) {
      const path = `${line.path}/${branch.func}`;
      pending.push({
        branch,
        depth: line.depth + 1,
        path,
        open: branch.forks && isOpen(branch, path),
      });
    }
  }
  return lines;
}

/**
 * @param {Line} line
 * @param {number} whole
 */
function describe({ branch, depth, open }, whole) {
  const { func, total, self, forks } = branch;
  const label = functions.label[func];
  const [[place], ...others] = branch.places();
  const twisty = element('span', { className: 'twisty', ariaHidden: 'true' });
  twisty.style.marginLeft = `${Math.min(depth, DEEPEST_INDENT) * INDENT}px`;
  const className = label.startsWith('[') ? 'code lost' : 'code';
  const name = element(
    'span',
    { className, title: functions.name[func] },
    ...highlighted(label, state.search),
  );
  return {
    cells: [
      amount(total),
      share(total, whole),
      meter([['task-0', total / whole]]),
      self ? amount(self) : '',
      [twisty, name],
      [sourceLink(place), faint(others.length ? ` +${others.length}` : '')],
    ],
    properties: { ariaLevel: String(depth + 1), ariaExpanded: forks ? String(open) : null },
  };
}

/**
 * @param {HTMLElement} panel
 * @param {boolean} inverted
 */
export function mountTreeTable(panel, inverted) {
  const grid = new Grid(panel, 'treegrid', COLUMNS);
  /** @type {ReadonlyMap<string, boolean>} By path, so that it outlasts a change of filters. */
  let toggled = new Map();

  /** @param {Line} line */
  function toggle({ path, open }) {
    toggled = new Map(toggled).set(path, !open);
    update();
  }

  /** @type {(root: Branch, ...causes: unknown[]) => import('#details/grid').Rows} */
  const rowsOf = memo((root) => {
    const lines = flatten(
      root,
      (branch, path) => toggled.get(path) ?? (!inverted && branch.total >= root.total * OPEN_SHARE),
    );
    return {
      count: lines.length,
      row: (index) => describe(lines[index], root.total),
      activate: (index) => toggle(lines[index]),
      sideways(index, direction) {
        const line = lines[index];
        if (line.branch.forks && line.open !== direction > 0) {
          toggle(line);
          return index;
        }
        if (direction > 0) return line.open ? index + 1 : index;
        const parent = lines.findLastIndex((other, i) => i < index && other.depth < line.depth);
        return parent < 0 ? index : parent;
      },
    };
  });

  return (/** @type {Branch} */ root) => grid.render(rowsOf(root, toggled));
}
