// The marks of one worker's stalls.
import { fill } from '#canvas';
import { definitions, element } from '#dom';
import { duration, moment } from '#numbers';
import { taskLabel } from '#data/describe';
import { near } from '#data/lanes';
import { stalls } from '#data/recording';
import { rowFrom, rowNear } from '#timeline/picking';
import { frameList, workerLine } from '#timeline/sample_card';
import { showAround, xOf } from '#timeline/view';

/** @typedef {import('#timeline/tracks').Content} Content */

const NARROWEST = 3;

/** @param {number} stall */
const stallCard = (stall) => [
  element('h2', {}, `Stall in ${taskLabel(stalls.task[stall])}`),
  definitions([
    ['Duration', duration(stalls.end[stall] - stalls.start[stall])],
    ['Cause', stalls.cause[stall]],
    ['From', moment(stalls.start[stall], 1e6)],
    ['On', workerLine(stalls.worker[stall])],
  ]),
  frameList(stalls.stack[stall]),
];

/**
 * @param {number} stall
 * @returns {import('#timeline/tracks').Item}
 */
export function stallItem(stall) {
  const range = { from: stalls.start[stall], to: stalls.end[stall] };
  return { ...range, card: () => stallCard(stall), activate: () => showAround(range) };
}

/** @implements {Content} */
export class StallLane {
  /** @param {import('#data/lanes').Lane} lane */
  constructor(lane) {
    this.lane = lane;
  }

  /** @type {Content['draw']} */
  draw(context, scale, y, height) {
    const [first, last] = near(this.lane, scale);
    for (let i = first; i < last; i++) {
      const left = Math.max(0, Math.round(xOf(scale, this.lane.start[i])));
      const right = Math.min(scale.width + 1, Math.round(xOf(scale, this.lane.end[i])));
      fill(context, 'stall', left, y + 1, Math.max(NARROWEST, right - left - 1), height - 1);
    }
  }

  /** @type {Content['pick']} */
  pick(scale, x) {
    const stall = rowNear(this.lane, scale, x);
    return stall < 0 ? null : stallItem(stall);
  }

  /** @type {Content['step']} */
  step(time, direction) {
    const stall = rowFrom(this.lane, time, direction);
    return stall < 0 ? null : stallItem(stall);
  }
}
