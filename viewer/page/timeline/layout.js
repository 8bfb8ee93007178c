// Where each track's lanes are, in pixels from the top of the visible area.

/** @typedef {import('#timeline/tracks').Track} Track */
/** @typedef {{track: Track, key: number, y: number}} Place */

/** Between a lane's edge and its content. */
export const PADDING = 2;

/** @param {Track[]} tracks */
export const heightOf = (tracks) =>
  tracks.reduce((sum, track) => sum + track.height * track.keys.length, 0);

export class Layout {
  /**
   * @param {Track[]} tracks
   * @param {number} height Of the visible area.
   * @param {number} scrolled
   */
  constructor(tracks, height, scrolled) {
    this.scrolling = tracks.filter((track) => !track.pinned);
    this.pinned = tracks.filter((track) => track.pinned);
    this.tracks = [...this.scrolling, ...this.pinned];
    this.height = height;
    this.scrolled = scrolled;
    this.pinnedTop = height - heightOf(this.pinned);
  }

  /** @param {Track} track */
  topOf(track) {
    const peers = track.pinned ? this.pinned : this.scrolling;
    const above = heightOf(peers.slice(0, peers.indexOf(track)));
    return above + (track.pinned ? this.pinnedTop : -this.scrolled);
  }

  /**
   * @param {Track} track
   * @returns {Place[]}
   */
  visible(track) {
    const top = this.topOf(track);
    const bottom = track.pinned ? this.height : this.pinnedTop;
    const last = Math.min(track.keys.length, Math.ceil((bottom - top) / track.height));
    const places = [];
    for (let i = Math.max(0, Math.floor(-top / track.height)); i < last; i++) {
      places.push({ track, key: track.keys[i], y: top + i * track.height });
    }
    return places;
  }

  /** @param {number} y */
  at(y) {
    return (y < this.pinnedTop ? this.scrolling : this.pinned)
      .flatMap((track) => this.visible(track))
      .find((place) => y >= place.y && y < place.y + place.track.height);
  }

  /**
   * Where a lane of an earlier layout is now.
   * @param {{track: {name: string}, key: number}} lane
   * @returns {Place | undefined}
   */
  find({ track: { name }, key }) {
    const track = this.tracks.find((candidate) => candidate.name === name);
    const index = track?.keys.indexOf(key) ?? -1;
    return track && index >= 0
      ? { track, key, y: this.topOf(track) + index * track.height }
      : undefined;
  }

  /**
   * @param {Place} place
   * @param {number} step 1 or -1.
   */
  neighbour({ track, key }, step) {
    const index = track.keys.indexOf(key) + step;
    if (index >= 0 && index < track.keys.length)
      return this.find({ track, key: track.keys[index] });
    const filled = this.tracks.filter((candidate) => candidate.keys.length > 0);
    const next = filled[filled.indexOf(track) + step];
    return next && this.find({ track: next, key: next.keys[step > 0 ? 0 : next.keys.length - 1] });
  }
}
