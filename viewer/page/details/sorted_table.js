// A table that its headings sort.
import { memo } from '#memo';
import { sortRows } from '#data/order';
import { Grid } from '#details/grid';

/**
 * @typedef {object} Sums
 * @property {Uint32Array} present The rows to list.
 * @property {Float64Array} figures
 * @property {Uint32Array} [members]
 */

/**
 * @typedef {object} Field
 * @property {string} title
 * @property {number} [width]
 * @property {boolean} [numeric] It also sorts largest first.
 * @property {(row: number, sums: Sums) => import('#dom').Child | import('#dom').Child[]} cell
 * @property {(row: number, sums: Sums) => number} [key]
 */

/** @typedef {number | ReadonlySet<number>} Chosen */

/**
 * Returns a function that draws the rows, and says whether there are some.
 * @param {HTMLElement} panel
 * @param {Field[]} fields
 * @param {string} first The title of the field that sorts it at first.
 * @param {(row: number) => void} choose
 */
export function mountSortedTable(panel, fields, first, choose) {
  let sorted = fields.findIndex(({ title }) => title === first);
  let descending = true;
  /** @param {number} column */
  const sortBy = (column) => {
    descending = column === sorted ? !descending : Boolean(fields[column].numeric);
    sorted = column;
    grid.markSorted(sorted, descending);
  };
  const grid = new Grid(
    panel,
    'grid',
    fields.map((field, i) => ({ ...field, sort: field.key && (() => sortBy(i)) })),
  );
  grid.markSorted(sorted, descending);

  /** @type {(sums: Sums, ...causes: unknown[]) => Uint32Array} */
  const orderOf = memo((sums) => {
    const { present } = sums;
    const { key } = fields[sorted];
    return key ? sortRows(present, (row) => key(row, sums), descending) : present;
  });

  /** @type {(sums: Sums, order: Uint32Array, chosen: Chosen) => import('#details/grid').Rows} */
  const rowsOf = memo((sums, order, chosen) => ({
    count: order.length,
    row: (index) => ({
      cells: fields.map((field) => field.cell(order[index], sums)),
      properties: {
        ariaSelected: String(
          typeof chosen === 'number' ? order[index] === chosen : chosen.has(order[index]),
        ),
      },
    }),
    activate: (index) => choose(order[index]),
  }));

  return (/** @type {Sums} */ sums, /** @type {Chosen} */ chosen) => {
    const order = orderOf(sums, sorted, descending);
    grid.render(rowsOf(sums, order, chosen));
    return order.length > 0;
  };
}
