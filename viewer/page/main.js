import { mountControls } from '#controls';
import { showDeadlocks } from '#deadlocks';
import { showHeader } from '#header';
import { mountSplitter } from '#splitter';
import { onRender, render, update } from '#store';
import { mountTheme } from '#theme';
import { hideTooltip } from '#tooltip';
import { mountDetails } from '#details/details';
import { mountTimeline } from '#timeline/timeline';

showHeader();
showDeadlocks();
onRender(
  hideTooltip,
  mountTheme(),
  mountControls(),
  mountSplitter(),
  mountTimeline(),
  mountDetails(),
);
addEventListener('resize', () => update());
render();
