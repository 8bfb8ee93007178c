// A table of any length, of which only the rows in view exist.
import { element, runKey } from '#dom';
import { memo } from '#memo';
import { clamp } from '#numbers';
import { Scroller } from '#scroller';
import { update } from '#store';

/** @typedef {import('#dom').Child} Child */

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {number} [width] Without one it takes what is left.
 * @property {boolean} [numeric]
 * @property {() => void} [sort] Makes its heading a button.
 */

/**
 * @typedef {object} Rows
 * @property {number} count
 * @property {(index: number) => {cells: (Child | Child[])[], properties: Partial<HTMLDivElement>}} row
 * @property {(index: number) => void} activate On a click, Enter or Space.
 * @property {(index: number, direction: number) => number} [sideways] Returns the row to go to.
 */

const ROW = 22;

/**
 * @param {Column} column
 * @param {string} role
 * @param {Child[]} content
 */
function cell({ width, numeric }, role, content) {
  const made = element(
    'div',
    { role, className: width ? (numeric ? 'number' : '') : 'wide' },
    ...content,
  );
  if (width) made.style.width = `${width}px`;
  return made;
}

export class Grid {
  #columns;
  #headings;
  #body = element('div', { role: 'rowgroup' });
  #host;
  #scroller;
  /** @type {Rows | undefined} */
  #rows;
  #current = 0;

  /**
   * @param {HTMLElement} panel
   * @param {'grid' | 'treegrid'} role
   * @param {Column[]} columns
   */
  constructor(panel, role, columns) {
    this.#columns = columns;
    this.#headings = columns.map((column) => {
      const { title, sort } = column;
      return cell(column, 'columnheader', [
        sort ? element('button', { onclick: sort }, title) : title,
      ]);
    });
    this.#host = element('div', {
      role,
      tabIndex: 0,
      id: `${panel.id}-rows`,
      ariaLabel: panel.ariaLabel,
    });
    panel.append(element('div', { className: 'row heading' }, ...this.#headings), this.#host);
    this.#scroller = new Scroller(this.#host);
    this.#scroller.viewport.append(this.#body);

    this.#scroller.viewport.onclick = (event) => {
      const y = event.clientY - this.#host.getBoundingClientRect().top + this.#scroller.top;
      const index = Math.floor(y / ROW);
      // A drag over a name is for copying it.
      if (!getSelection()?.isCollapsed || index >= (this.#rows?.count ?? 0)) return;
      this.#goTo(index);
      this.#rows?.activate(index);
    };
    this.#host.onkeydown = (event) => this.#onKey(event);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const rows = this.#rows;
    if (!rows?.count) return;
    const at = this.#current;
    const page = Math.floor(this.#scroller.height / ROW);
    runKey(event, {
      ArrowUp: () => this.#goTo(at - 1),
      ArrowDown: () => this.#goTo(at + 1),
      ArrowLeft: () => this.#goTo(rows.sideways?.(at, -1) ?? at),
      ArrowRight: () => this.#goTo(rows.sideways?.(at, 1) ?? at),
      PageUp: () => this.#goTo(at - page),
      PageDown: () => this.#goTo(at + page),
      Home: () => this.#goTo(0),
      End: () => this.#goTo(rows.count),
      Enter: () => rows.activate(at),
      ' ': () => rows.activate(at),
    });
  }

  /** @param {number} index */
  #goTo(index) {
    this.#current = clamp(index, 0, (this.#rows?.count ?? 0) - 1);
    this.#scroller.reveal(this.#current * ROW, (this.#current + 1) * ROW);
    update();
  }

  /**
   * @param {number} column
   * @param {boolean} descending
   */
  markSorted(column, descending) {
    const direction = descending ? 'descending' : 'ascending';
    this.#headings.forEach((heading, i) => (heading.ariaSort = i === column ? direction : null));
    this.#goTo(0);
  }

  /** @type {(rows: Rows, ...causes: unknown[]) => void} */
  #draw = memo((rows) => {
    const { top, height } = this.#scroller;
    const currentId = `${this.#host.id}-current`;
    const last = Math.min(rows.count, Math.ceil((top + height) / ROW));
    const made = [];
    for (let index = Math.floor(top / ROW); index < last; index++) {
      const { cells, properties } = rows.row(index);
      const content = cells.map((value, i) => cell(this.#columns[i], 'gridcell', [value].flat()));
      const row = element('div', { role: 'row', className: 'row', ...properties }, ...content);
      row.ariaRowIndex = String(index + 1);
      if (index === this.#current) Object.assign(row, { id: currentId, className: 'row current' });
      made.push(row);
    }
    this.#body.replaceChildren(...made);
    this.#body.style.translate = `0 ${-(top % ROW)}px`;
    this.#host.ariaRowCount = String(rows.count);
    this.#host.setAttribute('aria-activedescendant', currentId);
  });

  /** @param {Rows} rows Drawn again only if it is another object. */
  render(rows) {
    this.#rows = rows;
    this.#current = clamp(this.#current, 0, rows.count - 1);
    this.#scroller.layOut(rows.count * ROW);
    this.#draw(rows, this.#scroller.top, this.#scroller.height, this.#current);
  }
}
