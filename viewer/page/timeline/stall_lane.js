// The marks of one worker's stalls.
import { fill } from '#canvas';
import { definitions, element } from '#dom';
import { frameList } from '#frames';
import { duration, moment } from '#numbers';
import { taskLabel } from '#data/describe';
import { near } from '#data/lanes';
import { stalls } from '#data/recording';
import { RowLane, edgesOf } from '#timeline/row_lane';
import { workerLine } from '#timeline/sample_card';
import { showAround } from '#timeline/view';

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

export class StallLane extends RowLane {
  /** @param {import('#data/lanes').Lane} lane */
  constructor(lane) {
    super(lane, stallItem);
  }

  /** @type {Content['draw']} */
  draw(context, scale, y, height) {
    const [first, last] = near(this.lane, scale);
    for (let i = first; i < last; i++) {
      const [left, right] = edgesOf(scale, this.lane.start[i], this.lane.end[i]).map(Math.round);
      fill(context, 'stall', left, y + 1, Math.max(NARROWEST, right - left - 1), height - 1);
    }
  }
}
