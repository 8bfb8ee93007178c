// Zones, labels, phases, markers, counters and allocations. See save_annotated() in made_up.cpp.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { open } from './driver.js';
import { madeUp, writePage, writeRecording } from './harness.js';
import { Script } from './script.js';

const path = writePage(madeUp('annotated'));
// Pixels down the lanes, which have two workers first.
const [HEAP, QUEUE, MISS, QUERY, NEXT_QUERY] = [110, 146, 169, 187, 205];
const ms = (time) => time / 110;

test('tags add up, filter, colour the lanes and root the trees', async (t) => {
  const ui = await open(t, path);
  await ui.click('Tags', 'tab');
  const rows = await ui.rows('Name', 'Running', 'Parked', 'Allocated', 'Live');
  assert.deepEqual(
    rows.map((row) => row.join()).filter((row) => /zone|foreign/.test(row)),
    [
      'zone request,80.0 ms,50.0 ms,8.00 MiB,3.00 MiB',
      'no zone,40.0 ms,–,512 KiB,–',
      'zone parse,40.0 ms,–,5.00 MiB,–',
      'phase foreign,20.0 ms,–,–,–',
    ],
  );
  await ui.page.getByRole('gridcell', { name: 'tenant=acme' }).click();
  assert.equal(await ui.total(), '60.0 ms');
  await ui.assertColour(ui.onWorker(0, ms(60)), 'faded');
  await ui.page.getByRole('gridcell', { name: 'no phase' }).click();
  assert.deepEqual(await ui.chips(), ['tenant=acme', 'no phase']);
  assert.equal(await ui.total(), '50.0 ms');
  await ui.press('Escape', 'Escape', '2');

  await ui.page.getByLabel('Group by').selectOption('zone');
  assert.deepEqual(
    (await ui.rows('Function', 'Total')).slice(0, 8).map((row) => row.join()),
    [
      'zone request,80.0 ms',
      'serve,40.0 ms',
      'route,20.0 ms',
      'render,20.0 ms',
      'zone parse,40.0 ms',
      'serve,40.0 ms',
      'parse,40.0 ms',
      'no zone,40.0 ms',
    ],
  );
  await ui.assertColour(ui.at(ms(5), 38), 'task-0');
  await ui.assertColour(ui.at(ms(30), 38), 'task-1');
  await ui.assertColour(ui.at(ms(90), 38), 'other');
  await ui.click('zone parse');
  assert.equal(await ui.total(), '40.0 ms');
  assert.equal(
    (await ui.hover(ui.onWorker(0, ms(45)))).In,
    'zone request, zone parse, tenant=acme, phase gc',
  );
  assert.deepEqual((await ui.hover(ui.onWorker(0, ms(85)))).stack, ['clone', 'main chunk (game)']);
});

test('markers, counters and pauses have their places in the timeline', async (t) => {
  const ui = await open(t, path);
  assert.deepEqual(await ui.hover(ui.at(ms(50), QUERY)), {
    title: 'query',
    Duration: '30.0 ms',
    From: '0.040000 s',
    Task: 'request #1',
    On: 'worker 0, main, tid 100',
    'Ended on': 'worker 1, logger, tid 101',
    In: 'zone request, zone parse, tenant=acme',
    rows: '3',
    ratio: 'nan',
    type: 'true',
    sql: 'a<b',
    stack: ['fetch', 'serve'],
  });
  assert.equal((await ui.hover(ui.at(ms(14), NEXT_QUERY))).Duration, '2.00 ms');
  assert.equal((await ui.hover(ui.at(ms(60), MISS))).Time, '0.060000 s');
  assert.equal(await ui.hover(ui.at(ms(30), MISS)), undefined);

  assert.equal((await ui.hover(ui.at(ms(50), QUEUE))).Value, '10');
  assert.equal((await ui.hover(ui.at(ms(85), QUEUE))).Value, 'NaN');
  for (const [time, colour] of [
    [10, 'page'],
    [50, 'graph'],
    [85, 'page'],
  ]) {
    await ui.assertColour(ui.at(ms(time + 1), QUEUE), colour);
  }
  await ui.assertColour(ui.onWorker(0, ms(108)), 'notice');
  await ui.assertColour(ui.at(ms(108), QUEUE + 10), 'notice');
  assert.equal((await ui.texts('#facts li')).at(-1), '10.0 ms paused');

  await ui.tap(ui.at(ms(50), QUERY));
  assert.deepEqual(await ui.texts('#marker li > *'), ['fetch', 'app.cpp:8', 'serve', 'app.cpp:3']);
  await ui.click('What it did');
  assert.deepEqual(await ui.chips(), ['0.040 s – 0.070 s', 'following request #1']);
  assert.equal((await ui.hover(ui.at(ms(12), -9))).title, 'query');
  await ui.press('Escape', 'Escape', 'Escape');
  await ui.click('Markers', 'tab');
  await ui.search('globex');
  assert.deepEqual(await ui.rows('Marker', 'Duration'), [
    ['query', '2.00 ms'],
    ['miss', '–'],
  ]);
  await ui.assertColour(ui.at(ms(65), QUERY), 'faded');
  await ui.search('SQL=a<');
  assert.deepEqual(await ui.rows('Duration'), [['30.0 ms']]);
});

test('memory is graphed, and weighs the flame graph as it does a report', async (t) => {
  const ui = await open(t, path);
  await ui.click('Allocated');
  assert.equal(await ui.total(), '8.50 MiB');
  assert.equal((await ui.hover(ui.onFrame(2, 0.1))).Total, '5.00 MiB (58.8%)');
  await ui.click('Live');
  assert.equal(await ui.total(), '3.00 MiB');
  await ui.select(ms(25), ms(105));
  assert.equal(await ui.total(), '1.00 MiB');
  assert.equal((await ui.hover(ui.at(ms(33), HEAP))).Value, '7.00 MiB');
  await ui.tap(ui.at(ms(33), HEAP));
  assert.equal(await ui.total(), '7.00 MiB');
  await ui.search('route');
  assert.equal((await ui.hover(ui.at(ms(33), HEAP))).Value, '2.00 MiB');
});

test('a window keeps what reaches into it', async (t) => {
  const ui = await open(t, writePage(madeUp('window')));
  assert.match(await ui.text('#notices'), /window begins 50.0 ms into the run/);
  await ui.click('Allocated');
  assert.equal(await ui.total(), '1.50 MiB');
  await ui.click('Live');
  assert.equal(await ui.total(), '3.00 MiB');
  await ui.click('Markers', 'tab');
  assert.deepEqual((await ui.rows('From', 'Duration'))[0], ['-0.010000 s', '30.0 ms']);
});

test('the names of markers and tags stay text', async (t) => {
  const ui = await open(t, writePage(madeUp('awkward')));
  const odd = '\\x1b[7m;"\\x0a\\x09\uFFFD</script>';
  await ui.click('Markers', 'tab');
  await ui.page.getByRole('gridcell', { name: odd, exact: true }).click();
  assert.deepEqual(await ui.texts('#marker dl + dl > *'), [odd, odd]);
  assert.equal((await ui.page.locator('#by option').allTextContents())[2], `label ${odd}`);
});

test('of too many markers and values, the rare and the extreme are kept', async (t) => {
  const script = new Script('busy');
  script.worker(0, 'main');
  script.sample({ round: 0, ticks: 300, worker: 0 });
  script.marks('common', { times: 260_000, every: 1000, oddOne: 130_001 });
  script.marks('rare', { times: 3, every: 1e6 });
  const ui = await open(t, writePage(writeRecording('busy', script)));
  assert.match(await ui.text('#notices'), /Of 260,003 markers, the page holds 250,000.*peaks/);
  assert.equal((await ui.hover(ui.at(130 / 300, 60))).Value, '500');
  await ui.click('Markers', 'tab');
  assert.deepEqual((await ui.rows('Marker', 'Duration'))[1], ['common', '500 ns']);
  await ui.search('rare');
  assert.equal((await ui.rows('Marker')).length, 3);
});
