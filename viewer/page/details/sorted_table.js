// A table that its headings sort.
import { memo } from '#memo';
import { state, update } from '#store';
import { sortRows } from '#data/order';
import { Grid } from '#details/grid';

/** @typedef {import('#data/sums').Sums} Sums */

/**
 * @typedef {object} Content
 * @property {(row: number, sums: Sums) => import('#dom').Child | import('#dom').Child[]} cell
 * @property {(row: number, sums: Sums) => number} [key] If the column is numeric, it sorts largest
 *   first.
 */
/** @typedef {import('#details/grid').Column & Content} Field */

/** @typedef {number | ReadonlySet<number>} Chosen */

/** @type {Map<string, Field[]>} By the id of a table. */
const fieldsOf = new Map();

/**
 * @param {Field[]} fields
 * @param {string} order As State.sorts has it.
 */
const columnOf = (fields, order) =>
  fields.findIndex(({ title, key }) => key && title === order.replace(/^-/, ''));

/** @type {(table: string, order: string) => boolean} */
export const canSort = (table, order) => columnOf(fieldsOf.get(table) ?? [], order) >= 0;

/**
 * Returns a function that draws the rows, and says whether there are some.
 * @param {HTMLElement} panel
 * @param {Field[]} fields
 * @param {() => string} usual The title of the field that sorts it until the user chooses one.
 * @param {(row: number) => void} choose
 */
export function mountSortedTable(panel, fields, usual, choose) {
  fieldsOf.set(panel.id, fields);
  const orderNow = () => state.sorts.get(panel.id) ?? `-${usual()}`;
  /** @param {Field} field */
  const sortBy = ({ title, numeric }) => {
    const [first, second] = numeric ? [`-${title}`, title] : [title, `-${title}`];
    update({ sorts: new Map(state.sorts).set(panel.id, orderNow() === first ? second : first) });
  };
  const grid = new Grid(
    panel,
    'grid',
    fields.map((field) => ({ ...field, sort: field.key && (() => sortBy(field)) })),
  );

  /** @type {(sums: Sums, column: number, descending: boolean) => Uint32Array} */
  const orderOf = memo((sums, column, descending) => {
    const { present } = sums;
    const { key } = fields[column];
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
    const [column, descending] = [columnOf(fields, orderNow()), orderNow().startsWith('-')];
    const order = orderOf(sums, column, descending);
    grid.markSorted(column, descending);
    grid.render(rowsOf(sums, order, chosen));
    return order.length > 0;
  };
}
