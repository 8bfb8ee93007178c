// What the lanes of a table's rows share.
import { fill, write } from '#canvas';
import { NO_TASK_CHOSEN, following, state, update } from '#store';
import { NO_TASK, samples, slices } from '#data/recording';
import { Coverage } from '#timeline/coverage';
import { FADED } from '#timeline/paints';
import { rowAt, rowFrom, rowNear } from '#timeline/picking';
import { timeAt, xOf } from '#timeline/view';

/** @typedef {import('#canvas').Context} Context */
/** @typedef {import('#timeline/view').Scale} Scale */
/** @typedef {import('#timeline/tracks').Content} Content */
/** @typedef {import('#timeline/tracks').Item} Item */

export const NARROWEST_LABEL = 44;
const LOWEST_LABEL = 12;

/**
 * An item that, when it is chosen, stays open beside the details and has its task followed.
 * @param {'sample' | 'slice'} kind
 * @param {number} row
 * @param {Item['card']} card
 * @returns {Item}
 */
export function taskItem(kind, row, card) {
  const { start, end, task } = kind === 'sample' ? samples : slices;
  const activate = () => {
    if (state[kind] === row) return update(NO_TASK_CHOSEN);
    const owner = task[row] === NO_TASK ? NO_TASK_CHOSEN : following(task[row]);
    update({ ...owner, [kind]: row, marker: -1 });
  };
  return { from: start[row], to: end[row], card, activate };
}

/**
 * The pixels that a stretch of time covers, cut to the view.
 * @param {Scale} scale
 * @param {number} from
 * @param {number} to
 */
export const edgesOf = (scale, from, to) => [
  Math.max(0, xOf(scale, from)),
  Math.min(scale.width + 1, xOf(scale, to)),
];

/**
 * Finishes a block that has been filled.
 * @param {Context} context
 * @param {[left: number, right: number, y: number, height: number]} box
 * @param {boolean} parted Whether a line parts it from the next.
 * @param {number} paint
 * @param {() => string} caption
 */
export function labelBlock(context, [left, right, y, height], parted, paint, caption) {
  if (parted) fill(context, 'page', Math.round(right) - 1, y, 1, height);
  if (right - left < NARROWEST_LABEL || height < LOWEST_LABEL) return;
  const colour = paint < FADED ? 'ink' : 'faint';
  write(context, colour, caption(), left + 4, y + height / 2, right - left - 8);
}

/** All of a Content but its drawing. */
export class RowLane {
  /**
   * @param {import('#data/lanes').Lane} lane
   * @param {(row: number, time?: number) => Item} itemOf It is told where the pointer is.
   */
  constructor(lane, itemOf) {
    this.lane = lane;
    this.itemOf = itemOf;
  }

  /** @type {(scale: Scale, x: number, up: number, height: number) => number} */
  rowAt(scale, x) {
    return rowNear(this.lane, scale, x);
  }

  /** @type {Content['pick']} */
  pick(scale, x, up, height) {
    const row = this.rowAt(scale, x, up, height);
    return row < 0 ? null : this.itemOf(row, timeAt(scale, x));
  }

  /** @type {Content['step']} */
  step(time, direction) {
    const row = rowFrom(this.lane, time, direction);
    return row < 0 ? null : this.itemOf(row);
  }
}

/** A lane whose columns are divided among its rows' paints. */
export class PaintedLane extends RowLane {
  /**
   * @param {import('#data/lanes').Lane} lane
   * @param {RowLane['itemOf']} itemOf
   * @param {Uint8Array} paints By row.
   */
  constructor(lane, itemOf, paints) {
    super(lane, itemOf);
    this.paints = paints;
  }

  /** @type {Content['draw']} */
  draw(context, scale, y, height) {
    new Coverage(scale).add(this.lane, this.paints).draw(context, y, height);
  }

  /**
   * @override
   * @type {RowLane['rowAt']}
   */
  rowAt(scale, x, up, height) {
    return rowAt(this.lane, this.paints, scale, x, up, height);
  }
}
