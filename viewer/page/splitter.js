// Shares the window between the timeline and the details.
import { byId, drag, runKey } from '#dom';
import { state, update } from '#store';
import { heightOf } from '#timeline/layout';
import { FOLLOWED_HEIGHT } from '#timeline/task_track';
import { tracksFor } from '#timeline/tracks';

const timeline = byId('timeline');

// Room is kept for a followed task's lane, so that a click moves nothing.
function heightForWorkers() {
  return heightOf(tracksFor(state)) + (state.task < 0 ? FOLLOWED_HEIGHT : 0) + 4;
}

export function mountSplitter() {
  /** @type {number | undefined} */
  let chosen;
  /** @param {number} height */
  const resize = (height) => {
    chosen = height;
    update();
  };
  const splitter = byId('splitter');
  splitter.onpointerdown = (press) => {
    const height = timeline.offsetHeight;
    press.preventDefault();
    drag(press, (event) => resize(height + event.clientY - press.clientY));
  };
  splitter.onkeydown = (event) =>
    runKey(event, {
      ArrowUp: () => resize(timeline.offsetHeight - 30),
      ArrowDown: () => resize(timeline.offsetHeight + 30),
    });

  return () => {
    const aboveLanes = timeline.offsetHeight - byId('lanes').offsetHeight;
    const wanted = state.lanes === 'workers' ? aboveLanes + heightForWorkers() : Infinity;
    const height = Math.round(Math.max(0, chosen ?? Math.min(wanted, innerHeight * 0.48)));
    timeline.style.height = `${height}px`;
    splitter.ariaValueNow = String(Math.round((100 * height) / innerHeight));
  };
}
