// Uses a page as a person would. Whatever it reads, it reads after the next redraw.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createReadStream } from 'node:fs';
import { createServer } from 'node:http';
import { basename, join } from 'node:path';
import { after, before } from 'node:test';
import { pathToFileURL } from 'node:url';
import { browserName, launch, scratch } from './harness.js';

const server = createServer((request, response) => {
  response.setHeader('Content-Type', 'text/html');
  createReadStream(join(scratch, basename(request.url)))
    .on('error', () => response.writeHead(404).end())
    .pipe(response);
});

let browser;
before(async () => {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  browser = await launch();
});
after(async () => {
  await browser.close();
  server.close();
});

const WORKER_LANE = 44;
const PATIENCE_MS = 60_000;
// About a pixel for each millisecond of a one-second recording.
const VIEWPORT = { width: 1400, height: 800 };

class Driver {
  constructor(page, close) {
    this.page = page;
    this.close = close;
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

  async loaded() {
    await this.page.waitForFunction(
      () => document.querySelector('#lanes') && !document.querySelector('#loading noscript'),
    );
    assert.deepEqual(await this.page.locator('#loading').allTextContents(), []);
  }

  /** From its `#` on. The page's timer for a gesture is shorter than this one, and so fires first. */
  async address() {
    await this.settle();
    return this.page.evaluate(
      () => new Promise((done) => setTimeout(() => done(location.hash), 160)),
    );
  }

  async reload() {
    await this.address();
    await this.page.reload();
    await this.loaded();
  }

  /** Back or Forward by so many steps, or to an address as if it were pasted. */
  async go(where) {
    await this.address();
    await this.page.evaluate(
      (to) =>
        new Promise((done) => {
          addEventListener('hashchange', () => done(), { once: true });
          if (typeof to === 'number') history.go(to);
          else location.hash = to;
        }),
      where,
    );
    await this.settle();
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

  /** The terms and values of the lists in a part of the page. */
  async terms(selector) {
    const texts = await this.texts(`${selector} :is(dt, dd)`);
    return Object.fromEntries(texts.flatMap((term, i) => (i % 2 ? [] : [[term, texts[i + 1]]])));
  }

  async tooltip() {
    const [title] = await this.texts('#tooltip h2');
    const terms = await this.page.locator('#tooltip dt, #tooltip dd').allTextContents();
    const stack = await this.page.locator('#tooltip li > :first-child').allTextContents();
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

  async clickKey(name) {
    await this.page.locator('#legend').getByRole('button', { name, exact: true }).click();
    await this.settle();
  }

  /** A button of the toolbars, which may share its name with a heading. */
  async choose(value) {
    await this.page.click(`[data-choice] [value=${value}]`);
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
    const [x, y] = await point;
    // Firefox sends no event for a move to where the pointer already is.
    await this.page.mouse.move(x, y + 1);
    await this.page.mouse.move(x, y);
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
        const style = getComputedStyle(document.documentElement);
        const names = [...style].filter((name) => style.getPropertyValue(name) === hex);
        return names.map((name) => name.slice(2));
      },
      await point,
    );
  }

  async assertColour(point, name) {
    const found = await this.colours(point);
    assert.ok(found.includes(name), `expected ${name}, found ${found}`);
  }
}

/** Tabs that tests have finished with. A new one costs a process. */
const spareTabs = [];

/**
 * The test also fails if the page throws, logs an error, opens a dialog or asks for anything.
 * Unless a test chooses, one browser reads the file and the other fetches it.
 */
export async function open(test, path, options = {}) {
  const { address = '', scheme = browserName === 'firefox' ? 'http' : 'file' } = options;
  const page = spareTabs.pop() ?? (await browser.newPage());
  page.setDefaultTimeout(PATIENCE_MS);
  // In Firefox, only the tab in front has the keyboard's focus.
  await page.bringToFront();
  await page.setViewportSize(options.viewport ?? VIEWPORT);
  const url =
    scheme === 'file'
      ? pathToFileURL(path).href
      : `http://127.0.0.1:${server.address().port}/${basename(path)}`;
  const isOwn = (asked) => asked.split('#')[0] === url || asked.startsWith('data:');
  const trouble = [];
  const listeners = Object.entries({
    pageerror: (error) => trouble.push(error.stack),
    console: (message) => message.type() === 'error' && trouble.push(message.text()),
    dialog: (dialog) => trouble.push(dialog.message()) && dialog.dismiss(),
    request: (request) => isOwn(request.url()) || trouble.push(request.url()),
  });
  for (const [event, listener] of listeners) page.on(event, listener);
  const close = async () => {
    if (listeners.length === 0) return;
    await page.mouse.move(0, 0);
    for (const [event, listener] of listeners.splice(0)) page.off(event, listener);
    await page.goto('about:blank');
    spareTabs.push(page);
    assert.deepEqual(trouble, []);
  };
  test.after(close);
  await page.goto(url + address);
  const driver = new Driver(page, close);
  await driver.loaded();
  return driver;
}
