// The functions by their own weight, and beside them one function's weight by line.
import { element, faint, highlighted } from '#dom';
import { memo } from '#memo';
import { state, update } from '#store';
import { flatProfile } from '#data/branches';
import { rowsWhere } from '#data/order';
import { facts, files, functions, places, sourceLines } from '#data/recording';
import { Grid } from '#details/grid';
import { amount, selectedStacks } from '#details/selection';
import { mountSortedTable } from '#details/sorted_table';

/** @typedef {import('#dom').Child} Child */
/** @typedef {ReturnType<typeof selectedStacks>} Stacks */
/** @typedef {{cells: Child[], self: number, total: number}} Line */

/** As many as the command includes around each place. */
const LINES_AROUND = 8;

const textOf = memo(
  () =>
    new Map(
      sourceLines.text.map((text, i) => [`${sourceLines.file[i]}:${sourceLines.line[i]}`, text]),
    ),
);

/** @param {number} weight */
const amountCell = (weight) => (weight ? amount(weight) : '');

/**
 * @param {string} title
 * @param {number} figure Of a flat profile.
 * @returns {import('#details/sorted_table').Field}
 */
const weightField = (title, figure) => ({
  title,
  width: 76,
  numeric: true,
  key: (func, { figures }) => figures[2 * func + figure],
  cell: (func, { figures }) => amountCell(figures[2 * func + figure]),
});

/** @type {import('#details/sorted_table').Field[]} */
const FIELDS = [
  weightField('Total', 1),
  weightField('Self', 0),
  {
    title: 'Function',
    least: 80,
    cell: (func) =>
      element(
        'span',
        { className: 'code', title: functions.name[func] },
        ...highlighted(functions.label[func], state.search),
      ),
  },
];

const functionSums = memo((/** @type {Stacks} */ { tree, byStack }) => {
  const figures = flatProfile(tree, byStack, tree.func, functions.name.length);
  const present = rowsWhere(functions.rows, (func) => func > 0 && figures[2 * func + 1]);
  return { figures, present };
});

const placeSums = memo((/** @type {Stacks} */ { tree, byStack }) =>
  flatProfile(tree, byStack, tree.place, places.rows),
);

/** The function of the heaviest line. One whose text the page has comes before any other. */
const heaviestFunction = memo((/** @type {Float64Array} */ sums) => {
  const sampled = rowsWhere(places.rows, (place) => sums[2 * place + 1]);
  const readable = sampled.filter(
    (place) => facts.hasSource && textOf().has(`${places.file[place]}:${places.line[place]}`),
  );
  const candidates = readable.length ? readable : sampled;
  const heaviest = candidates.reduce(
    (best, place) => (sums[2 * place] > sums[2 * best] ? place : best),
    candidates[0] ?? 0,
  );
  return places.func[heaviest];
});

/** @type {(text: Child) => Line} */
const remark = (text) => ({ cells: ['', '', '', text], self: 0, total: 0 });

/** @param {number} file */
function warningAbout(file) {
  if (file === 0) return 'It has no line information. See --debug-dir.';
  if (!facts.hasSource)
    return 'To see the text of its lines, write the page with --include-source.';
  if (!sourceLines.file.includes(file)) return 'This file could not be read. See --source-dir.';
  return files.newer[file]
    ? 'This file is newer than the recording. Its lines may have moved.'
    : '';
}

/**
 * @param {number} file
 * @param {Uint32Array} sampled The function's places in that file.
 * @param {Float64Array} sums
 */
function listFile(file, sampled, sums) {
  const placeAt = new Map(Array.from(sampled, (place) => [places.line[place], place]));
  const shown = new Set(placeAt.keys());
  for (const line of placeAt.keys()) {
    for (let near = line - LINES_AROUND; line && near <= line + LINES_AROUND; near++) {
      if (textOf().has(`${file}:${near}`)) shown.add(near);
    }
  }
  const lines = file ? [remark(element('b', { title: files.path[file] }, files.path[file]))] : [];
  if (warningAbout(file)) lines.push(remark(faint(warningAbout(file))));
  for (const [i, line] of [...shown].sort((a, b) => a - b).entries()) {
    const text = textOf().get(`${file}:${line}`);
    if (i > 0 && text !== undefined && !shown.has(line - 1)) lines.push(remark(faint('⋮')));
    const place = placeAt.get(line);
    const [self, total] = place ? sums.subarray(2 * place, 2 * place + 2) : [0, 0];
    const code = element('span', { className: 'code text', title: text ?? '' }, text ?? '');
    const cells = [amountCell(total), amountCell(self), faint(line ? String(line) : '?'), code];
    lines.push({ cells, self, total });
  }
  return lines;
}

/**
 * @param {number} func
 * @param {Float64Array} sums By place.
 */
function listFunction(func, sums) {
  const sampled = rowsWhere(
    places.rows,
    (place) => places.func[place] === func && sums[2 * place + 1],
  );
  const title = remark(
    element('b', { className: 'code', title: functions.name[func] }, functions.label[func]),
  );
  if (sampled.length === 0)
    return [title, remark(faint('It is in no stack that passes the filters.'))];
  const inFiles = [...new Set(sampled.map((place) => places.file[place]))];
  return [title].concat(
    ...inFiles.map((file) =>
      listFile(
        file,
        sampled.filter((place) => places.file[place] === file),
        sums,
      ),
    ),
  );
}

/** @param {HTMLElement} panel */
export function mountSource(panel) {
  const left = element('div', { id: 'functions', ariaLabel: 'Functions' });
  const right = element('div', { id: 'listing', ariaLabel: 'Lines' });
  panel.append(left, right);
  const renderFunctions = mountSortedTable(
    left,
    FIELDS,
    () => 'Self',
    (func) => update({ func }),
  );
  const grid = new Grid(right, 'grid', [
    { title: 'Total', width: 76, numeric: true },
    { title: 'Self', width: 76, numeric: true },
    { title: 'Line', width: 56, numeric: true },
    { title: 'Source' },
  ]);

  /** @type {(func: number, sums: Float64Array) => import('#details/grid').Rows & {hottest: number}} */
  const rowsOf = memo((func, sums) => {
    const lines = listFunction(func, sums);
    const hottest = lines.reduce((best, { total }, i) => (total > lines[best].total ? i : best), 0);
    /** @param {number} index */
    const row = (index) => {
      const { cells, total } = lines[index];
      const className = `row${total ? ' sampled' : ''}${total && index === hottest ? ' hottest' : ''}`;
      return { cells, properties: { className } };
    };
    return { count: lines.length, row, activate() {}, hottest };
  });

  let listed = -1;
  return () => {
    const ofPlaces = placeSums(selectedStacks());
    const func = state.func >= 0 ? state.func : (state.focus.at(-1) ?? heaviestFunction(ofPlaces));
    const rows = rowsOf(func, ofPlaces);
    grid.render(rows, func === listed ? undefined : rows.hottest);
    listed = func;
    return renderFunctions(functionSums(selectedStacks()), func);
  };
}
