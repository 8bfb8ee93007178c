// The flame graph: callers above, callees below, heaviest on the left.
import { blank, fill, write } from '#canvas';
import { definitions, element, runKey } from '#dom';
import { memo } from '#memo';
import { share } from '#numbers';
import { Scroller } from '#scroller';
import { state, update } from '#store';
import { isDark } from '#theme';
import { showTooltip } from '#tooltip';
import { lineLabel } from '#data/describe';
import { matchFunctions } from '#data/filters';
import { functions } from '#data/recording';
import { amount } from '#details/selection';
import { layOutFlame, pathTo } from '#details/flame_layout';

/** @typedef {import('#data/branches').Branch} Branch */
/** @typedef {import('#details/flame_layout').Box} Box */

const ROW = 20;
const MARGIN = 8;
const WARM_COLOURS = 5;
const LONGEST_NAME = 600;
const MOST_LINES = 5;
const LIBRARY = /^(std::|boost::|_|uv_|operator (new|delete))|\.so[.\d]*\+0x/;

/** @param {number} func */
const labelOf = (func) => (func === 0 ? 'all' : functions.label[func]);

/** @type {string[]} */
const colours = ['faded'];

/** @param {number} func */
function chooseColour(func) {
  if (func >= functions.rows) return 'frame-tag';
  const label = labelOf(func);
  if (label.startsWith('[')) return 'frame-lost';
  if (LIBRARY.test(label)) return 'frame-library';
  let hash = 0;
  for (let i = 0; i < label.length; i++) hash = (hash * 31 + label.charCodeAt(i)) % 65521;
  return `frame-${hash % WARM_COLOURS}`;
}

/**
 * Gives up outer scopes before the function's own name.
 * @param {import('#canvas').Context} context
 * @param {string} label
 * @param {number} room
 */
function fitted(context, label, room) {
  let rest = label;
  for (let scope; (scope = /^\w+::(?!\{|operator\(\))/.exec(rest));) {
    if (context.measureText(rest).width <= room) break;
    rest = rest.slice(scope[0].length);
  }
  return rest;
}

/**
 * @param {Branch} branch
 * @param {number} whole
 */
function frameCard({ func, total, self, places }, whole) {
  const lines = places().filter(([place]) => lineLabel(place));
  const name = functions.name[func];
  const shown = name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME)}…` : name;
  return [
    element('h2', {}, labelOf(func)),
    definitions([
      ['Total', `${amount(total)} (${share(total, whole)})`],
      ['Self', `${amount(self)} (${share(self, whole)})`],
      ...lines
        .slice(0, MOST_LINES)
        .map(([place, weight]) => /** @type {const} */ ([lineLabel(place), amount(weight)])),
    ]),
    ...(name === functions.label[func] ? [] : [element('p', { className: 'code' }, shown)]),
  ];
}

class Flame {
  #canvas = element('canvas');
  #outline = element('div', { className: 'outline', hidden: true });
  #scroller;
  #layOut = memo(layOutFlame);
  /** @type {ReturnType<typeof layOutFlame> | undefined} */
  #layout;
  /** @type {Box | undefined} Under the pointer, or reached by the keys. */
  #current;
  /** @type {{x: number, y: number} | undefined} */
  #pointer;

  /** @param {HTMLElement} panel */
  constructor(panel) {
    const ariaLabel = 'Frames. Arrow keys move between them; Enter zooms in.';
    const host = element('div', { tabIndex: 0, role: 'application', ariaLabel });
    panel.append(host);
    this.#scroller = new Scroller(host);
    this.#scroller.viewport.append(this.#canvas, this.#outline);
    this.#canvas.onpointermove = (event) => this.#point({ x: event.clientX, y: event.clientY });
    this.#canvas.onpointerleave = host.onblur = () => this.#point(undefined);
    this.#canvas.onclick = (event) =>
      this.#zoom(this.#boxAt({ x: event.clientX, y: event.clientY }));
    host.onkeydown = (event) =>
      runKey(event, {
        ArrowUp: () => this.#move((box) => box.parent),
        ArrowDown: () => this.#move((box) => box.child),
        ArrowLeft: () => this.#move((box) => this.#beside(box, -1)),
        ArrowRight: () => this.#move((box) => this.#beside(box, 1)),
        Enter: () => this.#zoom(this.#current),
        Backspace: () => this.#zoom(this.#layout?.focused.parent),
      });
  }

  /** @param {{x: number, y: number} | undefined} pointer */
  #point(pointer) {
    this.#pointer = pointer;
    this.#current = undefined;
    update();
  }

  /** @param {{x: number, y: number}} point */
  #boxAt(point) {
    const origin = this.#canvas.getBoundingClientRect();
    const x = point.x - origin.left - MARGIN;
    const depth = Math.floor((point.y - origin.top + this.#scroller.top - MARGIN) / ROW);
    return this.#layout?.rows[depth]?.find((box) => x >= box.x && x < box.x + box.width);
  }

  /**
   * @param {Box} box
   * @param {number} step
   */
  #beside(box, step) {
    const row = this.#layout?.rows[box.depth];
    return row?.[row.indexOf(box) + step];
  }

  /** @param {(box: Box) => Box | undefined} next */
  #move(next) {
    const box = this.#current ? (next(this.#current) ?? this.#current) : this.#layout?.focused;
    this.#pointer = undefined;
    this.#current = box;
    if (box) this.#scroller.reveal(box.depth * ROW, (box.depth + 1) * ROW + 2 * MARGIN);
    update();
  }

  /** @param {Box | undefined} box */
  #zoom(box) {
    if (box) update({ focus: pathTo(box), func: -1 });
  }

  /** @type {(layout: ReturnType<typeof layOutFlame>, ...causes: unknown[]) => void} */
  #draw = memo(({ rows, focused }) => {
    const { width, height, top } = this.#scroller;
    const context = blank(this.#canvas, width, height);
    const matched = state.search ? matchFunctions(state.search) : undefined;
    const first = Math.max(0, Math.floor((top - MARGIN) / ROW));
    for (const row of rows.slice(first, first + Math.ceil(height / ROW) + 1)) {
      for (const { branch, depth, x, width: across } of row) {
        const label = labelOf(branch.func);
        const colour = (colours[branch.func] ??= chooseColour(branch.func));
        const left = MARGIN + Math.round(x);
        const room = MARGIN + Math.round(x + across) - left;
        const y = MARGIN + depth * ROW - top;
        context.globalAlpha = depth < focused.depth ? 0.55 : 1;
        fill(
          context,
          matched?.[branch.func] ? 'frame-match' : colour,
          left,
          y,
          room - Number(room > 2),
          ROW - 1,
        );
        if (room < 32) continue;
        write(
          context,
          'text',
          fitted(context, label, room - 9),
          left + 4,
          y + (ROW - 1) / 2,
          room - 9,
        );
      }
    }
    context.globalAlpha = 1;
  });

  /**
   * @param {Box} box
   * @param {number} whole
   */
  #describe(box, whole) {
    const left = MARGIN + Math.round(box.x);
    const top = MARGIN + box.depth * ROW - this.#scroller.top;
    Object.assign(this.#outline.style, {
      left: `${left - 1}px`,
      top: `${top - 1}px`,
      width: `${box.width + 1}px`,
      height: `${ROW + 1}px`,
    });
    const origin = this.#canvas.getBoundingClientRect();
    const { x, y } = this.#pointer ?? { x: origin.left + left, y: origin.top + top + ROW / 2 };
    showTooltip(frameCard(box.branch, whole), x, y);
  }

  /** @param {Branch} root */
  render(root) {
    const scroller = this.#scroller;
    const layout = this.#layOut(root, state.focus, scroller.measureWidth() - 2 * MARGIN);
    scroller.layOut(layout.rows.length * ROW + 2 * MARGIN);
    if (layout !== this.#layout && this.#current) this.#current = layout.focused;
    this.#layout = layout;
    this.#draw(layout, scroller.top, scroller.height, isDark(), devicePixelRatio);

    if (this.#pointer) this.#current = this.#boxAt(this.#pointer);
    if (this.#current) this.#describe(this.#current, root.total);
    this.#outline.hidden = !this.#current;
    this.#canvas.style.cursor = this.#current ? 'pointer' : '';
  }
}

/** @param {HTMLElement} panel */
export function mountFlame(panel) {
  const flame = new Flame(panel);
  return flame.render.bind(flame);
}
