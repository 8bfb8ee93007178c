import assert from 'node:assert/strict';
import { test } from 'node:test';
import { open } from './driver.js';
import { fiberscope, writePage, writeRecording } from './harness.js';
import { reported } from './reports.js';
import { Script } from './script.js';
import { EVIL_FUNCTION, EVIL_TASK, SHIFT, server } from './server.js';

const recording = writeRecording('server', server());
const path = writePage(recording);

test('the flame graph follows the range, and zooms into a frame', async (t) => {
  const ui = await open(t, path);
  const frame = async (depth, across) => {
    const { title, Total } = await ui.hover(ui.onFrame(depth, across));
    return `${title} ${Total}`;
  };
  assert.equal(await frame(3, 0.2), 'parse 400 ms (39.6%)');
  assert.equal(await frame(1, 0.995), '[dropped: missed_tick] 10.0 ms (1.0%)');
  await ui.tap(ui.onFrame(2, 0.8));
  assert.equal(await frame(3, 0.02), 'operator<< 200 ms (19.8%)');
  assert.equal(await ui.text('#tooltip p'), SHIFT);
  await ui.tap(ui.onFrame(0, 0.5));
  await ui.select(0.35, 0.5);
  assert.equal(await frame(2, 0.2), 'retry 100 ms (66.7%)');
});

test('the flame graph works by keyboard', async (t) => {
  const ui = await open(t, path);
  await ui.page.locator('#flame [tabindex]').focus();
  await ui.press('ArrowDown', 'ArrowDown', 'ArrowDown', 'ArrowRight', 'ArrowRight', 'Enter');
  assert.equal((await ui.tooltip()).title, 'reply');
  await ui.press('ArrowLeft');
  assert.equal((await ui.tooltip()).title, 'reply');
  await ui.press('Backspace', 'ArrowDown');
  assert.equal((await ui.tooltip()).title, 'handle');
});

test('the call tree opens its heavy branches, and folds plumbing unless asked', async (t) => {
  const ui = await open(t, path);
  await ui.click('Call tree', 'tab');
  assert.deepEqual(await ui.rows('Function', 'Total', 'Self'), [
    ['serve', '1.00 s', ''],
    ['handle', '400 ms', ''],
    ['parse', '400 ms', '400 ms'],
    [EVIL_FUNCTION, '300 ms', '300 ms'],
    ['reply', '200 ms', ''],
    ['operator<<', '200 ms', '200 ms'],
    ['retry', '100 ms', ''],
    ['[dropped: missed_tick]', '10.0 ms', '10.0 ms'],
  ]);
  await ui.click('All frames', 'checkbox');
  assert.deepEqual((await ui.rows('Function'))[1], ['std::_Function_handler::_M_invoke']);
  await ui.click('serve', 'gridcell');
  assert.equal((await ui.rows('Function')).length, 2);
});

test('the inverted tree gives a function’s callers, by keyboard', async (t) => {
  const ui = await open(t, path);
  await ui.press('3');
  await ui.page.getByRole('treegrid').focus();
  await ui.press('ArrowRight');
  assert.deepEqual((await ui.rows('Function', 'Total')).slice(0, 4), [
    ['parse', '500 ms'],
    ['handle', '400 ms'],
    ['retry', '100 ms'],
    [EVIL_FUNCTION, '300 ms'],
  ]);
  await ui.press('ArrowDown', 'ArrowDown', 'ArrowLeft', 'ArrowLeft');
  assert.deepEqual((await ui.rows('Function'))[1], [EVIL_FUNCTION]);
});

test('running and waiting time add up to wall time', async (t) => {
  const ui = await open(t, path);
  await ui.click('Waiting');
  assert.equal(await ui.text('#total'), '2.19 s of waiting time in 6 samples');
  await ui.click('Wall');
  assert.equal(await ui.text('#total'), '3.20 s of wall time in 1,006 samples');
});

test('search finds functions, task names, ids and pointers', async (t) => {
  const ui = await open(t, path);
  await ui.search('operator<<');
  assert.equal(await ui.text('#total'), '200 ms of running time (19.8%) in 200 samples');
  await ui.assertColour(ui.onFrame(3, 0.5), 'frame-match');
  await ui.assertColour(ui.at(0.2, 36), 'faded');
  await ui.press('2');
  assert.deepEqual(await ui.texts('mark'), ['operator<<']);
  const totals = { PARSER: '700 ms', '#5': '100 ms', '0xffff8': '600 ms', ostream: '' };
  for (const [text, total] of Object.entries({ ...totals, 'char const*': '500 ms' })) {
    await ui.search(text);
    assert.equal(await ui.total(), total, text);
  }
});

test('names that look like markup stay text', async (t) => {
  const ui = await open(t, path);
  assert.equal(await ui.page.title(), 'server </title> --fast – fiberscope');
  assert.ok((await ui.texts('#legend button')).includes(EVIL_TASK));
  assert.deepEqual((await ui.hover(ui.onWorker(1, 0.1))).stack, [EVIL_FUNCTION, 'serve']);
  await ui.search('</script>');
  await ui.press('4');
  assert.deepEqual(await ui.rows('Name', 'Running'), [[EVIL_TASK, '300 ms']]);
  assert.equal(await ui.page.locator('img').count(), 0);
});

test('the table of tasks sorts, follows the range, and chooses a task', async (t) => {
  const ui = await open(t, path);
  await ui.click('Tasks', 'tab');
  const first = async (...headings) => (await ui.rows(...headings))[0];
  assert.deepEqual(await first('Task', 'Running', 'Ready', 'Parked', 'Wall'), [
    '#3',
    '600 ms',
    '50.0 ms',
    '150 ms',
    '800 ms',
  ]);
  await ui.page.getByRole('button', { name: 'Longest wait' }).click();
  assert.deepEqual((await ui.rows('Task')).flat().slice(0, 4), ['#6', '#1', '#2', '#3']);
  await ui.select(0.25, 0.55);
  assert.deepEqual(await first('Task', 'Longest wait', 'Wall'), ['#6', '300 ms', '300 ms']);
  await ui.page.getByRole('button', { name: 'Name' }).last().click();
  await ui.page.getByRole('button', { name: 'Name' }).last().click();
  assert.deepEqual(await first('Name'), ['parser']);
  await ui.click('#5', 'gridcell');
  assert.equal((await ui.chips()).at(-1), 'following parser #5');
  assert.equal((await ui.rows('Task')).length, 7);
});

test('the table of groups adds up tasks by name, and narrows the rest', async (t) => {
  const ui = await open(t, path);
  await ui.click('Task groups', 'tab');
  assert.deepEqual((await ui.rows('Name', 'Tasks', 'Running'))[0], ['parser', '2', '700 ms']);
  await ui.page.getByRole('grid').focus();
  await ui.press('Enter', '4');
  assert.deepEqual(await ui.chips(), ['tasks named parser']);
  assert.deepEqual((await ui.rows('Task')).flat(), ['#3', '#5']);
});

test('an empty selection says why, and offers a way out', async (t) => {
  const ui = await open(t, path);
  await ui.select(0.85, 0.95);
  assert.equal(await ui.text('#empty h2'), 'No running time here');
  await ui.click('Show wall time');
  assert.equal(await ui.text('#empty'), '');
  await ui.search('no such thing');
  assert.equal(await ui.text('#empty h2'), 'Nothing matches');
  await ui.click('Remove all filters');
  assert.deepEqual([await ui.chips(), await ui.page.inputValue('#search')], [[], '']);
});

test('a range weighs what --from and --to weigh, wherever it cuts', async (t) => {
  const script = new Script('weights');
  script.worker(0, 'main');
  const shapes = [
    { round: 0, ticks: 100, worker: 0 },
    { round: 10, ticks: 50, state: 'parked', weight: 30e6 },
    { round: 20, ticks: 40, state: 'parked', open: false, weight: 120e6 },
    { round: 30, ticks: 60, state: 'ready', weight: 7e6 },
    { round: 45, ticks: 1, state: 'parked', weight: 9e6 },
  ];
  shapes.forEach((shape, i) =>
    script.sample({ ...shape, task: i + 1, stack: script.stack(`f${i}`) }),
  );
  const weights = writeRecording('weights', script);
  const ui = await open(t, writePage(weights));
  await ui.click('Wall');
  for (const [from, to] of [
    [10, 35],
    [11, 46],
    [25, 45],
    [30, 95],
  ]) {
    const range = ['--from', `${from}ms`, '--to', `${to}ms`];
    const { stdout } = fiberscope(['export', weights, '--format', 'jsonl', ...range]);
    const samples = stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    await ui.press('Escape', '3');
    await ui.select(from / 100, to / 100);
    const shown = async (...headings) =>
      Object.fromEntries((await ui.rows(...headings)).map(([key, ms]) => [key, parseFloat(ms)]));
    const expected = (keyOf) =>
      Object.fromEntries(samples.map((s) => [keyOf(s), s.weight_ns / 1e6]));
    assert.deepEqual(
      await shown('Function', 'Self'),
      expected((s) => s.stack[0]),
    );
    await ui.press('4');
    assert.deepEqual(
      await shown('Task', 'Wall'),
      expected((s) => `#${s.task}`),
    );
  }
});

test('every filter is a chip, and a click on a task keeps the others', async (t) => {
  const ui = await open(t, path);
  await ui.clickKey('parser');
  await ui.tap(ui.onFrame(2, 0.2));
  await ui.tap(ui.onWorker(0, 0.2));
  const chips = ['tasks named parser', 'following parser #3', 'flame graph zoomed to handle'];
  assert.deepEqual(await ui.chips(), chips);
  assert.equal((await ui.hover(ui.onFrame(3, 0.95))).title, 'parse');

  await ui.select(0.45, 0.7);
  assert.equal((await ui.chips()).at(-1), 'flame graph zoomed to handle, which is not here');
  const filters = ['--tasks', '3', '--from', '450ms', '--to', '700ms'];
  const { groups } = reported(recording, '--by', 'state', ...filters);
  assert.deepEqual(await ui.terms('#task-totals'), {
    Running: groups.running,
    Ready: groups.ready,
    Parked: groups.parked,
    Wall: reported(recording, ...filters).total,
  });

  await ui.page.locator('#chips button').first().click();
  await ui.page.locator('#chips button', { hasText: 'zoomed' }).click();
  assert.equal((await ui.hover(ui.onFrame(2, 0.95))).title, 'reply');
  await ui.tap(ui.onWorker(1, 0.2));
  assert.deepEqual(await ui.chips(), [`following ${EVIL_TASK} #4`]);
});
