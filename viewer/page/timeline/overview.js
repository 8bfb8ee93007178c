// The whole recording in one strip, with the part that the timeline shows.
import { blank } from '#canvas';
import { byId, drag } from '#dom';
import { memo } from '#memo';
import { state } from '#store';
import { isDark } from '#theme';
import { workerLanes } from '#data/lanes';
import { extent, workers } from '#data/recording';
import { Coverage } from '#timeline/coverage';
import { FADED, chosenPaints } from '#timeline/paints';
import { drawPauses } from '#timeline/pauses';
import { scaleNow } from '#timeline/surface';
import { show, timeAt, xOf } from '#timeline/view';

const HEIGHT = 34;
const overview = byId('overview');
const frame = byId('window');
const canvas = /** @type {HTMLCanvasElement} */ (overview.firstElementChild);

const scale = () => ({ ...extent, width: scaleNow().width });

/** @type {(paints: Uint8Array, ...causes: unknown[]) => void} */
const draw = memo((paints) => {
  const coverage = new Coverage(scale());
  for (let worker = 0; worker < workers.rows; worker++)
    coverage.add(workerLanes.at(worker), paints);
  const context = blank(canvas, scale().width, HEIGHT);
  drawPauses(context, scale(), 0, HEIGHT);
  coverage.draw(context, 4, HEIGHT - 4, Math.max(1, coverage.peak()), FADED);
});

/** @param {PointerEvent} press */
function onPress(press) {
  if (press.button !== 0) return;
  const timeOf = (/** @type {PointerEvent} */ event) =>
    timeAt(scale(), event.clientX - overview.getBoundingClientRect().left);
  const { from, to } = state.view;
  const pressed = timeOf(press);
  drag(
    press,
    (event) => {
      const now = timeOf(event);
      if (press.target === frame) show(from + now - pressed, to + now - pressed, press);
      else
        show(
          Math.max(extent.from, Math.min(pressed, now)),
          Math.min(extent.to, Math.max(pressed, now)),
          press,
        );
    },
    () => show(pressed - (to - from) / 2, pressed + (to - from) / 2),
  );
}

export function mountOverview() {
  overview.onpointerdown = onPress;
  return () => {
    draw(chosenPaints(state.colour, state.by), scale().width, isDark(), devicePixelRatio);
    const left = xOf(scale(), state.view.from);
    frame.hidden = state.view === extent;
    frame.style.left = `${left}px`;
    frame.style.width = `${xOf(scale(), state.view.to) - left}px`;
  };
}
