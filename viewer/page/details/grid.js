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
 * @property {number} [least] The width that one without a `width` needs.
 * @property {boolean} [optional] It is hidden where the table would not fit with it.
 * @property {boolean} [pinned] It stays in view while the others scroll sideways.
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

const LEAST_WIDTH = 140;
/** Of a row, as the style sheet has it. */
const PADDING = 4;

/** @param {Column[]} columns */
const widthOf = (columns) =>
  columns.reduce((sum, { width, least = LEAST_WIDTH }) => sum + (width ?? least), 0);

/**
 * Returns a function that makes the column's cells.
 * @param {Column} column
 * @param {number} index
 * @param {Column[]} columns
 * @returns {(role: string, content: Child[]) => HTMLElement}
 */
function cellMaker({ width, least = LEAST_WIDTH, numeric, optional, pinned }, index, columns) {
  const kinds = Object.entries({ wide: !width, number: numeric, optional, pinned });
  const className = kinds.flatMap(([kind, applies]) => (applies ? [kind] : [])).join(' ');
  const model = element('div', { className });
  model.style.width = `${width ?? least}px`;
  if (pinned) model.style.left = `${widthOf(columns.slice(0, index))}px`;
  return (role, content) => {
    const made = /** @type {HTMLElement} */ (model.cloneNode());
    made.role = role;
    made.append(...content);
    return made;
  };
}

/** @param {HTMLElement} host */
function isSelectingIn(host) {
  const selection = getSelection();
  return selection?.isCollapsed === false && host.contains(selection.anchorNode);
}

export class Grid {
  #columns;
  #cells;
  #headings;
  #body = element('div', { role: 'rowgroup' });
  #panel;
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
    this.#cells = columns.map(cellMaker);
    this.#headings = columns.map(({ title, sort }, i) =>
      this.#cells[i]('columnheader', [sort ? element('button', { onclick: sort }, title) : title]),
    );
    this.#host = element('div', {
      role,
      tabIndex: 0,
      id: `${panel.id}-rows`,
      ariaLabel: panel.ariaLabel,
    });
    this.#panel = panel;
    const heading = element('div', { className: 'row' }, ...this.#headings);
    const above = element('div', { className: 'heading' }, heading);
    panel.append(above, this.#host);
    this.#host.addEventListener('scroll', () => (above.scrollLeft = this.#host.scrollLeft));
    // The Tab key brings a heading into view.
    above.addEventListener('focusin', () => (this.#host.scrollLeft = above.scrollLeft));
    this.#scroller = new Scroller(this.#host);
    this.#scroller.viewport.append(this.#body);

    this.#scroller.viewport.onclick = (event) => {
      const y = event.clientY - this.#host.getBoundingClientRect().top + this.#scroller.top;
      const index = Math.floor(y / ROW);
      // A drag over a name is for copying it.
      if (isSelectingIn(this.#host) || index >= (this.#rows?.count ?? 0)) return;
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
    if (this.#headings[column].ariaSort === direction) return;
    this.#headings.forEach((heading, i) => (heading.ariaSort = i === column ? direction : null));
    this.#current = this.#scroller.top = 0;
  }

  /** @type {(rows: Rows, ...causes: unknown[]) => void} */
  #draw = memo((rows) => {
    const { top, height } = this.#scroller;
    const currentId = `${this.#host.id}-current`;
    const last = Math.min(rows.count, Math.ceil((top + height) / ROW));
    const made = [];
    for (let index = Math.floor(top / ROW); index < last; index++) {
      const { cells, properties } = rows.row(index);
      const content = cells.map((value, i) => this.#cells[i]('gridcell', [value].flat()));
      const row = element('div', { role: 'row', className: 'row', ...properties }, ...content);
      row.ariaRowIndex = String(index + 1);
      if (index === this.#current) Object.assign(row, { id: currentId }).classList.add('current');
      made.push(row);
    }
    this.#body.replaceChildren(...made);
    this.#body.style.translate = `0 ${-(top % ROW)}px`;
    this.#host.ariaRowCount = String(rows.count);
    this.#host.setAttribute('aria-activedescendant', currentId);
  });

  #fitColumns() {
    const room = this.#scroller.measureWidth() - 2 * PADDING;
    const narrow = widthOf(this.#columns) > room;
    const shown = this.#columns.filter(({ optional }) => !(narrow && optional));
    this.#panel.classList.toggle('narrow', narrow);
    this.#panel.style.setProperty('--table', `${widthOf(shown) + 2 * PADDING}px`);
  }

  /**
   * @param {Rows} rows Drawn again only if it is another object.
   * @param {number} [wanted] A row to scroll to.
   */
  render(rows, wanted) {
    this.#rows = rows;
    this.#current = clamp(wanted ?? this.#current, 0, rows.count - 1);
    this.#fitColumns();
    if (wanted !== undefined) {
      this.#scroller.top =
        Math.max(0, wanted - Math.floor(this.#host.clientHeight / ROW / 1.5)) * ROW;
    }
    this.#scroller.layOut(rows.count * ROW);
    this.#draw(rows, this.#scroller.top, this.#scroller.height, this.#current);
  }
}
