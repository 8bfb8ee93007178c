// Times the viewer on a large recording. docs/viewer.md has the method and the figures.
import { statSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { browserName, launch, writePage, writeRecording } from '../../viewer/tests/harness.js';
import { bigRecording } from './recording.js';

const OPENINGS = 5;
const REPEATS = 20;
const OPEN_TARGET_MS = 2000;
const REDRAW_TARGET_MS = 50;

/** By nearest rank. */
const percentile = (times, percent) =>
  times.toSorted((a, b) => a - b)[Math.ceil((times.length * percent) / 100) - 1];

function judge(name, time, target) {
  console.log(
    `${name}: ${time.toFixed(0)} ms, target ${target} ms: ${time < target ? 'met' : 'MISSED'}`,
  );
}

function report(name, times) {
  const cells = [50, 95, 100].map((percent) => percentile(times, percent).toFixed(0).padStart(7));
  console.log(name.padEnd(46), ...cells);
}

// Runs in the page. The wait between the event and the next frame is idle, and is left out.
function instrument() {
  const afterPaint = () =>
    new Promise((resolve) => {
      const { port1, port2 } = new MessageChannel();
      port1.onmessage = () => resolve(performance.now());
      requestAnimationFrame(() => port2.postMessage(null));
    });
  const at = (x, more) => {
    const { left, top, width } = document.querySelector('#ruler').getBoundingClientRect();
    return { bubbles: true, clientX: left + x * width, clientY: top + 35, ...more };
  };
  const point = (type, x, more) =>
    document.querySelector('#lanes canvas').dispatchEvent(new PointerEvent(type, at(x, more)));
  const key = (name) => dispatchEvent(new KeyboardEvent('keydown', { key: name }));
  const actions = {
    zoom: (i) => key(i % 2 ? '0' : 'w'),
    hover: (i) => point('pointermove', 0.1 + i / 50),
    select(i) {
      point('pointerdown', 0.01 + (i % 2) / 50);
      point('pointermove', 0.8 + i / 120, { buttons: 1 });
      point('pointerup', 0.8 + i / 120);
    },
    follow(i) {
      if (i % 2) return key('Escape');
      point('pointerdown', 0.1 + i / 50);
      point('pointerup', 0.1 + i / 50);
    },
    search(i) {
      const input = document.querySelector('#search');
      input.value = 'step_12'.slice(0, 1 + (i % 7));
      input.dispatchEvent(new Event('input'));
    },
    scroll(i) {
      const lanes = document.querySelector('#lanes');
      lanes.scrollTop = (i + 1) * 5000;
      lanes.dispatchEvent(new Event('scroll'));
    },
  };
  globalThis.afterPaint = afterPaint;
  globalThis.timeAction = async (name, i) => {
    await afterPaint();
    let frameBegan;
    requestAnimationFrame(() => (frameBegan = performance.now()));
    const began = performance.now();
    actions[name](i);
    const handled = performance.now() - began;
    return (await afterPaint()) - frameBegan + handled;
  };
}

async function open(browser, path) {
  const page = await browser.newPage({ viewport: { width: 1600, height: 1000 } });
  page.on('pageerror', (error) => {
    throw error;
  });
  await page.addInitScript(instrument);
  await page.goto(pathToFileURL(path).href);
  await page.waitForFunction(() => !document.getElementById('loading'));
  return { page, time: await page.evaluate(() => globalThis.afterPaint()) };
}

const CASES = [
  ['Zoom, worker lanes', 'zoom'],
  ['Zoom, task lanes', 'zoom', '[data-choice=lanes] [value=tasks]'],
  ['Scroll task lanes', 'scroll', '[data-choice=lanes] [value=tasks]'],
  ['Hover', 'hover'],
  ['Select a range, flame graph', 'select', '[value=wall]'],
  ['Select a range, call tree', 'select', '[value=wall]', '[value=tree]'],
  ['Select a range, inverted tree', 'select', '[value=wall]', '[value=inverted]'],
  ['Select a range, sorted table of tasks', 'select', '[role=tab][value=tasks]'],
  ['Select a range, source by line', 'select', '[value=wall]', '[role=tab][value=source]'],
  ['Follow a task, and let it go', 'follow'],
  ['Type a letter of a search', 'search'],
];

const recording = writeRecording('big', bigRecording({ traced: process.argv[2] === '--trace' }));
const began = performance.now();
const path = writePage(recording);
const writing = performance.now() - began;
console.log(`Wrote ${(statSync(path).size / 1e6).toFixed(1)} MB in ${writing.toFixed(0)} ms`);

const browser = await launch();
console.log(
  `${browserName} ${browser.version()}`.padEnd(46),
  ' median',
  '    p95',
  '  worst',
  '(ms)',
);
const openings = [];
for (let i = 0; i < OPENINGS; i++) {
  const { page, time } = await open(browser, path);
  if (i === 0) console.log((await page.locator('#facts li').allTextContents()).join(', '));
  openings.push(time);
  await page.close();
}
report('Open', openings);

const redraws = [];
for (const [name, action, ...buttons] of CASES) {
  const { page } = await open(browser, path);
  for (const button of buttons) await page.click(button);
  const times = [];
  for (let i = 0; i < REPEATS; i++) {
    times.push(await page.evaluate((given) => globalThis.timeAction(...given), [action, i]));
  }
  report(name, times);
  redraws.push(...times);
  await page.close();
}
await browser.close();
report('All redraws', redraws);
judge('Median opening', percentile(openings, 50), OPEN_TARGET_MS);
judge('95th percentile of redraws', percentile(redraws, 95), REDRAW_TARGET_MS);
