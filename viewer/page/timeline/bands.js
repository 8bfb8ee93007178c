// Several contents in one lane, one above the other.

/** @typedef {import('#timeline/tracks').Content} Content */
/**
 * One band has no height: it takes what is left, and is the one that keys step along.
 * @typedef {{content: Content, height?: number}} Band
 */

/** @implements {Content} */
export class Bands {
  #bands;

  /** @param {Band[]} bands From the top. */
  constructor(bands) {
    this.#bands = bands;
  }

  /** @param {number} whole The lane's height. */
  #placed(whole) {
    const left = this.#bands.reduce((rest, band) => rest - (band.height ?? 0), whole);
    let bottom = 0;
    return this.#bands.map(({ content, height = left }, i) => {
      const top = bottom;
      bottom += height;
      // A line of the page's colour parts it from the next.
      return { content, top, height: height - Number(i < this.#bands.length - 1) };
    });
  }

  /** @type {Content['draw']} */
  draw(context, scale, y, whole) {
    for (const { content, top, height } of this.#placed(whole)) {
      content.draw(context, scale, y + top, height);
    }
  }

  /** @type {Content['pick']} */
  pick(scale, x, up, whole) {
    const placed = this.#placed(whole);
    const down = whole - up;
    const { content, top, height } = placed.filter((band) => band.top <= down).at(-1) ?? placed[0];
    return content.pick(scale, x, top + height - down, height);
  }

  /** @type {Content['step']} */
  step(time, direction) {
    const main = this.#bands.find((band) => !band.height);
    return main?.content.step(time, direction) ?? null;
  }
}
