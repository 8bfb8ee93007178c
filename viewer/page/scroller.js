// A scroll bar for content of which only the visible part exists.
import { element } from '#dom';
import { clamp } from '#numbers';
import { update } from '#store';

// Browsers cap an element's height, at 17 million pixels in the strictest case.
const TALLEST = 8e6;

export class Scroller {
  /** What is put here stays in view. */
  viewport = element('div');
  width = 0;
  height = 0;
  /** The content's pixel at the top of the viewport. */
  top = 0;
  #spacer = element('div', {}, this.viewport);
  #content = 0;
  #barAt = 0;
  #host;

  /** @param {HTMLElement} host */
  constructor(host) {
    this.#host = host;
    host.classList.add('scroller');
    host.append(this.#spacer);
    host.addEventListener('scroll', () => {
      if (host.scrollTop === this.#barAt) return;
      this.#barAt = host.scrollTop;
      this.top = Math.round(host.scrollTop * this.#stretch());
      update();
    });
    new ResizeObserver(() => update()).observe(host);
  }

  measureWidth() {
    return (this.width = this.#host.clientWidth);
  }

  /** @param {number} content Its whole height. */
  layOut(content) {
    this.measureWidth();
    this.height = this.#host.clientHeight;
    this.#content = content;
    this.#spacer.style.height = `${clamp(content, this.height, TALLEST)}px`;
    this.viewport.style.height = `${this.height}px`;
    this.top = clamp(this.top, 0, content - this.height);
    const barAt = this.top / this.#stretch();
    // Setting it needlessly would cut a smooth scroll short.
    if (Math.abs(barAt - this.#barAt) < 1) return;
    this.#host.scrollTop = barAt;
    this.#barAt = this.#host.scrollTop;
  }

  /**
   * Takes effect at the next layOut().
   * @param {number} top
   * @param {number} bottom
   */
  reveal(top, bottom) {
    this.top = Math.min(top, Math.max(this.top, bottom - this.height));
  }

  #stretch() {
    return Math.max(1, (this.#content - this.height) / (TALLEST - this.height));
  }
}
