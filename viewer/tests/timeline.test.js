import assert from 'node:assert/strict';
import { test } from 'node:test';
import { open } from './driver.js';
import { browserName, fiberscope, writePage, writeRecording } from './harness.js';
import { EVIL_TASK, server } from './server.js';

const recording = writeRecording('server', server());
const path = writePage(recording);
const TASK_LANE = 20;

test('hovering gives the stack, and the exact pointer and cycle value', async (t) => {
  const ui = await open(t, path);
  const card = await ui.hover(ui.onWorker(1, 0.7));
  assert.equal(card.title, 'parser #3');
  assert.deepEqual(card.stack, ['operator<<', 'reply', 'serve']);
  assert.equal(card['Task pointer'], '0xffff800000001001');
  assert.match(card.Time, /^0\.(699|700)250 s$/);
  const time = Math.round(parseFloat(card.Time) * 1e9);
  const { stdout } = fiberscope(['export', recording, '--format', 'jsonl']);
  assert.match(stdout, new RegExp(`"cycles":${card.Cycles},"time_ns":${time},`));
  assert.equal(await ui.hover([600, 10]), undefined);
});

test('worker lanes are coloured by task name, task or state', async (t) => {
  const ui = await open(t, path);
  const lowIn = (worker, across) => ui.at(across, worker * 44 + 36);
  await ui.assertColour(lowIn(0, 0.2), 'task-0');
  await ui.assertColour(lowIn(0, 0.45), 'task-0');
  await ui.assertColour(lowIn(1, 0.2), 'task-1');
  await ui.assertColour(lowIn(1, 0.5), 'sleeping');
  await ui.click('Task');
  assert.notDeepEqual(await ui.colours(lowIn(0, 0.45)), await ui.colours(lowIn(0, 0.2)));
  assert.deepEqual(await ui.colours(lowIn(1, 0.7)), await ui.colours(lowIn(0, 0.2)));
  await ui.click('State');
  await ui.assertColour(lowIn(1, 0.2), 'running');
});

test('task lanes show states, busiest task first', async (t) => {
  const ui = await open(t, path);
  await ui.click('Tasks');
  await ui.assertColour(ui.at(0.3, 4), 'running');
  await ui.assertColour(ui.at(0.54, 4), 'parked');
  await ui.assertColour(ui.at(0.59, 4), 'ready');
  const card = await ui.hover(ui.at(0.5, 10));
  assert.deepEqual([card.State, card['Waits on']], ['parked on channel', '0xbeef']);
  assert.equal((await ui.hover(ui.at(0.1, TASK_LANE + 10))).title, `${EVIL_TASK} #4`);
  await ui.click('Oldest');
  assert.equal((await ui.hover(ui.at(0.7, 10))).title, 'main (thread) #1');
});

test('drops show in their worker’s lane and in their own, with the reason', async (t) => {
  const ui = await open(t, path);
  await ui.assertColour(ui.onWorker(1, 0.305), 'dropped');
  await ui.assertColour(ui.at(0.305, -10), 'dropped');
  await ui.assertColour(ui.at(0.35, -10), 'page');
  const card = await ui.hover(ui.at(0.305, -10));
  assert.deepEqual([card.State, card.Lost], ['dropped: missed_tick', '10 samples']);
  assert.equal((await ui.texts('#facts li')).at(-1), '10 dropped (1.0%)');
});

test('dragging selects a range, whose edges can be dragged', async (t) => {
  const ui = await open(t, path);
  await ui.select(0.7, 0.35);
  assert.deepEqual(await ui.chips(), ['0.350 s – 0.700 s']);
  assert.equal(await ui.total(), '250 ms');
  await ui.select(0.7, 0.45);
  assert.deepEqual(await ui.chips(), ['0.350 s – 0.450 s']);
  await ui.press('Escape');
  assert.equal(await ui.total(), '1.01 s');
});

test('zooming keeps the time under the pointer, and panning stops at the ends', async (t) => {
  const ui = await open(t, path);
  const timeAt = async (across) => parseFloat((await ui.hover(ui.onWorker(0, across))).Time);
  const before = await timeAt(0.2);
  await ui.page.keyboard.down('Control');
  await ui.page.mouse.wheel(0, -100);
  await ui.page.keyboard.up('Control');
  await ui.page.getByText('Showing 670 ms').waitFor();
  assert.ok(Math.abs((await timeAt(0.2)) - before) < 0.002);

  await ui.select(0.1, 0.25);
  await ui.press('z', 'Escape');
  const middle = await timeAt(0.5);
  await ui.page.keyboard.down('Shift');
  await ui.select(0.5, 0.8);
  await ui.page.keyboard.up('Shift');
  assert.ok(Math.abs((await timeAt(0.8)) - middle) < 0.002);
  await ui.press(...'aaaaaaaa');
  assert.equal(await timeAt(0.002), 0.00025);
  await ui.press('0');
  assert.equal(await ui.text('#shown'), 'Showing 1.00 s');
});

test('dragging in the overview chooses what is shown', async (t) => {
  const ui = await open(t, path);
  const { x, y, width } = await ui.page.locator('#overview').boundingBox();
  await ui.drag([x + 0.6 * width, y + 10], [x + 0.8 * width, y + 10]);
  assert.equal(await ui.text('#shown'), 'Showing 200 ms');
  assert.equal((await ui.hover(ui.onWorker(1, 0.05))).title, 'parser #3');
  await ui.drag([x + 0.7 * width, y + 10], [x + 0.1 * width, y + 10]);
  assert.equal((await ui.hover(ui.onWorker(1, 0.05))).title, `${EVIL_TASK} #4`);
});

test('a click follows one task across workers', async (t) => {
  const ui = await open(t, path);
  const onHop = () => ui.at(0.505, 45.5);
  await ui.assertColour(onHop(), 'page');
  await ui.tap(ui.onWorker(0, 0.2));
  assert.ok(!(await ui.colours(onHop())).includes('page'), 'a line joins its two runs');
  assert.deepEqual(await ui.chips(), ['following parser #3']);
  assert.equal(await ui.total(), '600 ms');
  await ui.assertColour(ui.at(0.7, 80), 'task-0');
  await ui.assertColour(ui.at(0.45, 36), 'faded');
  const states = [];
  for (let i = 0; i < 3; i++) {
    await ui.press(']');
    const card = await ui.tooltip();
    states.push([card.State, card.On]);
  }
  assert.deepEqual(states, [
    ['parked on channel', undefined],
    ['ready', undefined],
    ['running', 'worker 1, <b>io</b>, tid 7000'],
  ]);
});

test('choosing a worker keeps the parked tasks that are pinned to it', async (t) => {
  const ui = await open(t, path);
  await ui.tap(ui.onWorker(1, -0.1));
  assert.deepEqual(await ui.chips(), ['worker 1']);
  assert.equal(await ui.total(), '510 ms');
  await ui.click('Tasks', 'tab');
  assert.deepEqual((await ui.rows('Task')).flat().sort(), ['', '#2', '#3', '#4', '#6']);
});

test('the keyboard alone moves between samples, selects and follows', async (t) => {
  const ui = await open(t, path);
  for (let i = 0; i < 20 && !(await ui.page.locator('#lanes:focus').count()); i++) {
    await ui.press('Tab');
  }
  await ui.press('ArrowRight');
  assert.equal((await ui.tooltip()).title, 'parser #3');
  await ui.press('ArrowDown', 'Shift+ArrowRight', 'Shift+ArrowRight', 'Enter', ' ');
  assert.deepEqual(await ui.chips(), [
    '0.000 s – 0.015 s',
    'worker 1',
    `following ${EVIL_TASK} #4`,
  ]);
  assert.equal(await ui.total(), '15.0 ms');
  await ui.press('?');
  assert.equal(await ui.text('#help h2'), 'Keys and gestures');
  await ui.press('Escape');
  assert.equal((await ui.chips()).length, 3);
});

test('the theme follows the system, and T switches it, canvases included', async (t) => {
  const ui = await open(t, path);
  if (browserName === 'chromium') {
    await ui.page.emulateMedia({ colorScheme: 'dark' });
    t.after(() => ui.page.emulateMedia({ colorScheme: 'light' }));
    await ui.page.locator('[data-theme=dark]').waitFor();
  } else {
    // Firefox's driver cannot change the system's theme.
    await ui.press('t');
  }
  const background = () => ui.page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  assert.equal(await background(), 'rgb(20, 23, 29)');
  await ui.press('t');
  assert.equal(await background(), 'rgb(255, 255, 255)');
  await ui.assertColour(ui.at(0.95, 36), 'sleeping');
  await ui.assertColour(ui.onFrame(8, 0.5), 'page');
});
