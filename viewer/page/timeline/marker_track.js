// Lanes for the markers of each name, and for those of the followed task.
import { fill } from '#canvas';
import { definitions, element } from '#dom';
import { frameList } from '#frames';
import { memo } from '#memo';
import { count, duration, moment } from '#numbers';
import { state, update } from '#store';
import { markerName, payloadLabel, payloadOf, taskLabel } from '#data/describe';
import { markerMasks } from '#data/filters';
import { Lanes, near } from '#data/lanes';
import { rowsWhere } from '#data/order';
import { NO_TASK, markerKinds, markers } from '#data/recording';
import { contextLabel } from '#data/tags';
import { FADED, PAINTS, TASK_COLOURS } from '#timeline/paints';
import { rowNear } from '#timeline/picking';
import { NARROWEST_LABEL, RowLane, edgesOf, labelBlock } from '#timeline/row_lane';
import { workerLine } from '#timeline/sample_card';

/** @typedef {import('#timeline/tracks').Track} Track */

const HEIGHT = 18;
// Markers that overlap go into lanes below one another. The last takes all that are left.
const LEVELS = 3;
const NARROWEST = 2;

/** @param {number} marker */
const paintOf = (marker) => markers.kind[marker] % TASK_COLOURS;
/** @param {number} marker */
export const markerColour = (marker) => PAINTS[paintOf(marker)];

/**
 * @param {number} marker
 * @param {number} [mostFrames]
 */
export function markerCard(marker, mostFrames) {
  const { start, end, interval, task, worker, endWorker } = markers;
  const payload = payloadOf(marker).map(
    ([key, value]) => /** @type {const} */ ([key, value || '""']),
  );
  return [
    element('h2', {}, markerName(marker)),
    definitions([
      ['Duration', interval[marker] ? duration(end[marker] - start[marker]) : ''],
      [interval[marker] ? 'From' : 'Time', moment(start[marker], 1000)],
      ['Task', task[marker] === NO_TASK ? '' : taskLabel(task[marker])],
      ['On', workerLine(worker[marker])],
      ['Ended on', endWorker[marker] === worker[marker] ? '' : workerLine(endWorker[marker])],
      ['In', contextLabel(markers.context[marker])],
    ]),
    ...(payload.length ? [definitions(payload)] : []),
    ...(markers.walked[marker] ? [frameList(markers.stack[marker], mostFrames)] : []),
  ];
}

/**
 * @param {number} marker
 * @returns {import('#timeline/tracks').Item}
 */
const markerItem = (marker) => ({
  from: markers.start[marker],
  to: markers.end[marker],
  card: () => markerCard(marker),
  activate: () => update({ marker: state.marker === marker ? -1 : marker }),
});

class MarkerLane extends RowLane {
  /**
   * @param {import('#data/lanes').Lane} lane
   * @param {Uint8Array} mask
   * @param {(marker: number) => string} caption
   */
  constructor(lane, mask, caption) {
    super(lane, markerItem);
    this.mask = mask;
    this.caption = caption;
  }

  /**
   * A marker is drawn however brief it is, and those that pass the filters cover the others.
   * @type {import('#timeline/tracks').Content['draw']}
   */
  draw(context, scale, y, height) {
    const { rows, start, end } = this.lane;
    const { mask } = this;
    const [first, last] = near(this.lane, scale);
    const origin = scale.from;
    const perTime = scale.width / (scale.to - scale.from);
    for (const passes of [0, 1]) {
      for (let i = first, drawn = 0; i < last; i++) {
        if ((end[i] - origin) * perTime < drawn || mask[rows[i]] !== passes) continue;
        const [from, to] = edgesOf(scale, start[i], end[i]);
        const left = Math.max(drawn, Math.floor(from));
        const right = Math.max(Math.floor(from) + NARROWEST, Math.round(to));
        if (right <= left) continue;
        const paint = passes ? paintOf(rows[i]) : FADED;
        // An instant is lower, which tells it from a brief interval.
        const inset = markers.interval[rows[i]] ? 0 : 3;
        fill(context, PAINTS[paint], left, y + inset, right - left, height - 2 * inset);
        const parted = right - left >= NARROWEST_LABEL / 8;
        labelBlock(context, [left, right, y, height], parted, paint, () => this.caption(rows[i]));
        drawn = right;
      }
    }
    const chosen = state.marker < 0 ? -1 : rows.indexOf(state.marker);
    if (chosen < 0 || end[chosen] < scale.from) return;
    const [left, right] = edgesOf(scale, start[chosen], end[chosen]);
    fill(context, 'text', left - 1, y + height - 1, Math.max(NARROWEST, right - left) + 2, 3);
  }

  /**
   * @override
   * @type {RowLane['rowAt']}
   */
  rowAt(scale, x) {
    const passing = rowNear(this.lane, scale, x, (marker) => this.mask[marker] === 1);
    return passing < 0 ? rowNear(this.lane, scale, x) : passing;
  }
}

/**
 * A lane's key is its group times LEVELS, plus its level.
 * @param {(marker: number) => number} groupOf Or -1 to leave it out.
 * @param {number} groups
 */
function pack(groupOf, groups) {
  const busyUntil = new Float64Array(groups * LEVELS).fill(-Infinity);
  const laneOf = new Int32Array(groups ? markers.rows : 0).fill(-1);
  for (let marker = 0; marker < laneOf.length; marker++) {
    let lane = groupOf(marker) * LEVELS;
    if (lane < 0) continue;
    while ((lane + 1) % LEVELS && busyUntil[lane] > markers.start[marker]) lane++;
    busyUntil[lane] = markers.end[marker];
    laneOf[marker] = lane;
  }
  const keys = rowsWhere(busyUntil.length, (lane) => busyUntil[lane] > -Infinity);
  return { keys, lanes: new Lanes(markers, laneOf, busyUntil.length) };
}

const byName = pack((marker) => markers.kind[marker], markerKinds.rows);

/** @type {Track} */
export const markerTrack = {
  name: 'markers',
  keys: byName.keys,
  height: HEIGHT,
  lane(key) {
    const kind = key / LEVELS;
    const content = new MarkerLane(byName.lanes.at(key), markerMasks(state).all, payloadLabel);
    if (key % LEVELS) return { label: '', detail: '', content };
    const colour = markerColour(content.lane.rows[0]);
    return {
      label: markerKinds.name[kind],
      detail: count(markerKinds.count[kind]),
      colour,
      content,
    };
  },
};

const ofTask = memo((/** @type {number} */ task) =>
  pack((marker) => (markers.task[marker] === task ? 0 : -1), Number(task >= 0)),
);

/** @param {number} marker */
const fullCaption = (marker) => `${markerName(marker)} ${payloadLabel(marker)}`;

/** @returns {Track} */
export function followedMarkerTrack() {
  const { keys, lanes } = ofTask(state.task);
  return {
    name: 'followed markers',
    keys,
    height: HEIGHT,
    pinned: true,
    lane: (level) => ({
      label: '',
      detail: level ? '' : 'its markers',
      content: new MarkerLane(lanes.at(level), markerMasks(state).all, fullCaption),
    }),
  };
}
