// The lanes' elements and their present geometry, shared by drawing and by input.
import { byId, element } from '#dom';
import { Scroller } from '#scroller';
import { state } from '#store';
import { themed } from '#theme';
import { Layout, heightOf } from '#timeline/layout';

export const GUTTER = parseInt(themed('gutter'));
export const lanes = byId('lanes');
export const canvas = element('canvas');
export const scroller = new Scroller(lanes);
scroller.viewport.append(canvas);

export const surface = {
  layout: new Layout([], 0, 0),
  /** The lane at this height keeps its place when the lanes around it change. */
  anchorY: 0,
};

/** @returns {import('#timeline/view').Scale} */
export const scaleNow = () => ({ ...state.view, width: Math.max(1, scroller.width - GUTTER) });

/** @param {import('#timeline/tracks').Track[]} tracks */
export function layOut(tracks) {
  const before = surface.layout;
  const anchor =
    before.scrolled > 0 || surface.anchorY > 0 ? before.at(surface.anchorY) : undefined;
  const now = anchor && new Layout(tracks, before.height, before.scrolled).find(anchor);
  if (now && !now.track.pinned) scroller.top += now.y - anchor.y;
  if (tracks[0].name !== before.tracks[0]?.name) scroller.top = 0;
  scroller.layOut(heightOf(tracks));
  surface.layout = new Layout(tracks, scroller.height, scroller.top);
}
