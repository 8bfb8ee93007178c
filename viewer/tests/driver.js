// Uses a page as a person would. Whatever it reads, it reads after the next redraw.
import assert from 'node:assert/strict';
import { after, before } from 'node:test';
import { pathToFileURL } from 'node:url';
import { launch } from './harness.js';

let browser;
before(async () => (browser = await launch()));
after(() => browser.close());

const WORKER_LANE = 44;

class Driver {
  constructor(page) {
    this.page = page;
  }

  // Two frames: one for what the first causes, such as a resize.
  settle() {
    return this.page.evaluate(
      () => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))),
    );
  }

  async texts(selector) {
    await this.settle();
    return this.page.locator(`${selector} >> visible=true`).allTextContents();
  }

  async text(selector) {
    return (await this.texts(selector)).join();
  }

  chips = () => this.texts('#chips button');
  total = () => this.text('#total b');

  /** The cells with these headings, for each row in view. */
  async rows(...headings) {
    await this.settle();
    const all = await this.page
      .locator('[role=tabpanel]:not([hidden]) [role=columnheader]')
      .allTextContents();
    const rows = await this.page
      .locator('[role=row] >> visible=true')
      .evaluateAll((found) => found.map((row) => [...row.children].map((c) => c.textContent)));
    return rows.map((cells) => headings.map((heading) => cells[all.indexOf(heading)]));
  }

  async tooltip() {
    const [title] = await this.texts('#tooltip h2');
    const terms = await this.page.locator('#tooltip dt, #tooltip dd').allTextContents();
    const stack = await this.page.locator('#tooltip li').allTextContents();
    const pairs = terms.flatMap((term, i) => (i % 2 ? [] : [[term, terms[i + 1]]]));
    return title === undefined ? undefined : { title, stack, ...Object.fromEntries(pairs) };
  }

  async press(...keys) {
    for (const key of keys) {
      await this.page.keyboard.press(key);
      await this.settle();
    }
  }

  async click(name, role = 'button') {
    await this.page.getByRole(role, { name, exact: true }).click();
    await this.settle();
  }

  async search(text) {
    await this.press('/');
    await this.page.keyboard.insertText(text);
    await this.press('Enter');
  }

  /** A point `across` the plot (0 to 1; below 0 is the labels), `down` pixels into the lanes. */
  async at(across, down) {
    await this.settle();
    const ruler = await this.page.locator('#ruler').boundingBox();
    const lanes = await this.page.locator('#lanes').boundingBox();
    return [ruler.x + across * ruler.width, lanes.y + (down < 0 ? lanes.height + down : down)];
  }

  onWorker = (worker, across) => this.at(across, (worker + 0.5) * WORKER_LANE);

  async onFrame(depth, across) {
    await this.settle();
    const box = await this.page.locator('#flame canvas').boundingBox();
    return [box.x + 8 + across * (box.width - 16), box.y + 18 + depth * 20];
  }

  async hover(point) {
    await this.page.mouse.move(...(await point));
    return this.tooltip();
  }

  async tap(point) {
    await this.page.mouse.click(...(await point));
    await this.settle();
  }

  async drag(from, to) {
    const [start, end] = [await from, await to];
    await this.page.mouse.move(...start);
    await this.page.mouse.down();
    await this.page.mouse.move(...end, { steps: 3 });
    await this.page.mouse.up();
    await this.settle();
  }

  select = (from, to) => this.drag(this.onWorker(0, from), this.onWorker(0, to));

  /** The names in the theme that have the colour which a canvas has at the point. */
  async colours(point) {
    return this.page.evaluate(
      ([x, y]) => {
        const canvas = document.elementFromPoint(x, y);
        const { left, top } = canvas.getBoundingClientRect();
        const { data } = canvas.getContext('2d').getImageData(x - left, y - top, 1, 1);
        const hex = `#${(data[0] * 65536 + data[1] * 256 + data[2]).toString(16).padStart(6, '0')}`;
        const style = document.documentElement.computedStyleMap();
        return [...style].filter(([, value]) => `${value}` === hex).map(([name]) => name.slice(2));
      },
      await point,
    );
  }

  async assertColour(point, name) {
    const found = await this.colours(point);
    assert.ok(found.includes(name), `expected ${name}, found ${found}`);
  }
}

/** The test also fails if the page throws, logs an error, opens a dialog or asks for anything. */
export async function open(test, path, options) {
  // About a pixel for each millisecond of a one-second recording.
  const page = await browser.newPage({ viewport: { width: 1400, height: 800 }, ...options });
  const url = pathToFileURL(path).href;
  const trouble = [];
  page.on('pageerror', (error) => trouble.push(error.stack));
  page.on('console', (message) => message.type() === 'error' && trouble.push(message.text()));
  page.on('dialog', (dialog) => trouble.push(dialog.message()) && dialog.dismiss());
  page.on('request', (request) => request.url() !== url && trouble.push(request.url()));
  test.after(async () => {
    await page.close();
    assert.deepEqual(trouble, []);
  });
  await page.goto(url);
  await page.waitForFunction(() => !document.querySelector('#loading noscript'));
  assert.deepEqual(await page.locator('#loading').allTextContents(), []);
  return new Driver(page);
}
