// The tracks that the timeline shows. The timeline knows nothing of samples: it lays out, scrolls
// and navigates whatever has the shape of a Track.
import { counterTrack, heapTrack } from '#timeline/counter_track';
import { dropTrack } from '#timeline/drop_track';
import { followedMarkerTrack, markerTrack } from '#timeline/marker_track';
import { followedTrack, taskTrack } from '#timeline/task_track';
import { workerTrack } from '#timeline/worker_track';

/** @typedef {import('#canvas').Context} Context */
/** @typedef {import('#timeline/view').Scale} Scale */

/**
 * Something in a lane that can be pointed at.
 * @typedef {object} Item
 * @property {number} from
 * @property {number} to
 * @property {() => Node[]} card For the tooltip.
 * @property {() => void} [activate] On a click or Enter.
 */

/**
 * What one lane holds. Pixels count from the left of the plot; `up` is from the lane's bottom.
 * @typedef {object} Content
 * @property {(context: Context, scale: Scale, y: number, height: number) => void} draw
 * @property {(scale: Scale, x: number, up: number, height: number) => Item | null} pick
 * @property {(time: number, direction: number) => Item | null} step The item that starts nearest
 *   to the time in that direction, or failing that the last one there is.
 */

/**
 * @typedef {object} Lane
 * @property {string} label
 * @property {string} detail
 * @property {string} [colour] Of a swatch beside the label.
 * @property {boolean} [chosen]
 * @property {() => void} [choose] On a click on the label, or Space.
 * @property {Content} content
 */

/**
 * Lanes of one kind and one height. Only those in view are asked for.
 * @typedef {object} Track
 * @property {string} name Unique.
 * @property {ArrayLike<number> & {indexOf: (key: number) => number}} keys One for each lane. A
 *   lane keeps its key, and so its place on the screen, when others come and go.
 * @property {number} height
 * @property {boolean} [pinned] It stays at the bottom while the others scroll.
 * @property {(key: number) => Lane} lane
 * @property {(context: Context, scale: Scale, top: number) => void} [overlay] Across its lanes.
 */

/**
 * @param {Readonly<import('#store').State>} state
 * @returns {Track[]}
 */
export function tracksFor(state) {
  const scrolling =
    state.lanes === 'workers'
      ? [workerTrack(state), heapTrack(state), counterTrack, markerTrack]
      : [taskTrack(state)];
  return [...scrolling, followedTrack(state), followedMarkerTrack(), dropTrack()];
}
