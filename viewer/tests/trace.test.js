// Exact slices, stalls, deadlocks and origins. Opening a page is slow, so most tests share one.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { open } from './driver.js';
import { writePage, writeRecording } from './harness.js';
import { cell, json } from './reports.js';
import { Script } from './script.js';
import { EVIL_FUNCTION, EVIL_TASK } from './server.js';

const US = 1000;
const MS = 1_000_000;
const EVIL = `${EVIL_TASK} #3`;
const LOCK = '</script><b>lock';

//   ms         0   10        20        50   60        80   90  95  100
//   worker 0       #3 computes---------  #4   #4                          #4 runs for 4 and 8 µs
//   worker 1            #5 is blocked in read---------      a gap
//
// #3 wakes #4 at 20 ms, and #5 wakes it 2 µs before its second run. #6 and #7 wait for each other.
function faults() {
  const script = new Script('faults', { trace: true });
  script.worker(0, 'main');
  script.worker(1, 'io');
  script.task(1, '', { pinned: 0, thread: true });
  script.task(2, '', { pinned: 1, thread: true });
  script.task(3, EVIL_TASK);
  script.task(4, 'handler', { parent: 3, spawnStack: script.stack('serve()', EVIL_FUNCTION) });
  script.task(5, 'reader');
  script.task(6, 'left</script>');
  script.task(7, 'right');
  script.stackUse(4, 2048, 65536);
  script.stackUse(4, 5120, 65536);

  const idle = { state: 'sleeping', stack: script.stack('poll()') };
  const stuck = { round: 5, ticks: 95, state: 'parked', stack: script.stack('pay()', 'lock()') };
  const spin = { worker: 0, task: 3, stack: script.stack('serve()', EVIL_FUNCTION) };
  const read = { worker: 1, task: 5, state: 'sleeping', stack: script.stack('load()', 'read()') };
  script.sample({ ...stuck, task: 6, wait: script.wait(LOCK, 0xa0, 7) });
  script.sample({ ...stuck, task: 7, wait: script.wait('mutex', 0xb0, 6) });
  script.sample({ ...spin, round: 10 });
  script.sample({ ...spin, round: 11, times: 39, sameTurn: true });
  script.sample({ ...read, round: 20, ticks: 60 });
  script.sample({ ...idle, worker: 0, task: 1, round: 50, ticks: 50 });

  script.event('create', 10 * MS, { task: 3, other: 1 });
  script.event('switch', 10 * MS, { task: 3, other: 1 });
  script.event('create', 15 * MS, { task: 4, other: 3 });
  script.event('wake', 20 * MS, { task: 4, other: 3 });
  script.event('switch', 20 * MS, { task: 5, other: 2, worker: 1 });
  script.event('end', 50 * MS, { task: 3 });
  script.event('switch', 50 * MS, { task: 4 });
  script.event('switch', 50 * MS + 4 * US, { task: 1, other: 4, wait: script.wait(LOCK, 0xc0, 5) });
  script.event('wake', 60 * MS - 2 * US, { task: 4, other: 5, worker: 1 });
  script.event('switch', 60 * MS, { task: 4, other: 1 });
  script.event('end', 60 * MS + 8 * US, { task: 4 });
  script.event('switch', 60 * MS + 8 * US, { task: 1 });
  script.event('switch', 80 * MS, { task: 2, other: 5, worker: 1 });
  script.event('end', 90 * MS, { task: 5, worker: 1 });
  script.event('gap', 95 * MS, { worker: 1, lost: 1234 });
  return script;
}

const LANE = 59;
const BANDS = { stalls: 5, slices: 28, samples: 53 };

test('a traced recording with faults', async (t) => {
  const recording = writeRecording('faults', faults());
  const ui = await open(t, writePage(recording));
  const on = (worker, band, across) => ui.at(across, worker * LANE + BANDS[band]);
  const check = (name, body) =>
    t.test(name, async () => {
      await ui.press('Escape', 'Escape', '0', '1');
      await body();
    });

  await check('a worker’s lane has exact slices above its samples', async () => {
    await ui.assertColour(on(0, 'slices', 0.3), 'task-1');
    const slice = await ui.hover(on(0, 'slices', 0.3));
    assert.deepEqual(
      [slice.title, slice.Duration, slice.From, slice.stack],
      [EVIL, '40.0 ms', '0.010000000 s', [EVIL_FUNCTION, 'serve']],
    );
    assert.equal((await ui.hover(on(1, 'samples', 0.3))).State, 'sleeping, blocked in read');
  });

  await check('zooming and ranges go down to microseconds', async () => {
    await ui.page.keyboard.type('w'.repeat(30));
    assert.equal(await ui.text('#shown'), 'Showing 2.00 µs');
    await ui.page.keyboard.type('ssss');
    const card = await ui.hover(on(0, 'slices', 0.7));
    assert.deepEqual(
      [card.title, card.Duration, card['Woken by'], card['Was ready for']],
      ['handler #4', '4.00 µs', EVIL, '30.0 ms'],
    );
    await ui.drag(on(0, 'slices', 0.6), on(0, 'slices', 0.7));
    await ui.press('4');
    const rows = await ui.rows('Task', 'Running');
    assert.match(rows.find(([task]) => task === '#4')[1], /^1\.0\d µs$/);
  });

  await check('lost events are said and marked', async () => {
    assert.match(await ui.text('#notices'), /trace lost 1,234 events/);
    await ui.assertColour(on(1, 'slices', 0.94), 'dropped');
    const card = await ui.hover(on(1, 'slices', 0.94));
    assert.deepEqual([card.State, card.Duration], ['events lost', '5.00 ms']);
  });

  await check('the tables have exact times, delays and stack use', async () => {
    const times = ['Running', 'Ready', 'Parked', 'Total', 'Delays', 'Median delay', 'p99 delay'];
    const handler = async (...more) =>
      (await ui.rows('Name', ...more)).find(([name]) => name === 'handler')?.slice(1);
    for (const tab of '45') {
      await ui.press(tab);
      assert.deepEqual(await handler(...times), [
        '12.0 µs',
        '30.0 ms',
        '15.0 ms',
        '45.0 ms',
        '2',
        '2.00 µs',
        '30.0 ms',
      ]);
    }
    assert.deepEqual((await ui.rows('Name')).flat(), ['reader', EVIL_TASK, 'handler']);
    assert.deepEqual(await handler('Deepest stack'), ['5.00 KiB of 64.0 KiB']);
    await ui.drag(on(0, 'slices', 0.55), on(0, 'slices', 0.7));
    assert.deepEqual(await handler('Running', 'Delays', 'Longest delay'), [
      '8.00 µs',
      '1',
      '2.00 µs',
    ]);
    await ui.click('Sampled');
    assert.equal(await handler('Running'), undefined);
    await ui.click('Exact');
  });

  await check('a followed task has its states, origin and holders', async () => {
    await ui.search('handler');
    await ui.press('4');
    await ui.click('#4', 'gridcell');
    const ready = await ui.hover(ui.at(0.3, -12));
    assert.deepEqual([ready.State, ready.Duration, ready['Woken by']], ['ready', '30.0 ms', EVIL]);
    const parked = await ui.hover(ui.at(0.55, -12));
    assert.deepEqual([parked.State, parked['Held by']], [`parked on ${LOCK}`, 'reader #5']);
    assert.deepEqual(await ui.texts('#ties :is(ul li, ol li > :first-child)'), [
      `${LOCK} 0xc0 held by reader #5`,
      `${EVIL} 1 time`,
      'reader #5 1 time',
      `30.0 ms at 0.020 s, woken by ${EVIL}`,
      `${EVIL_TASK} for 30.0 ms in 1 turn`,
      EVIL,
      EVIL_FUNCTION,
      'serve',
    ]);
    await ui.page.getByRole('button', { name: 'reader #5' }).first().click();
    assert.deepEqual(await ui.chips(), ['following reader #5']);
  });

  await check('from a wait, one click goes to the holder or the waker, at that time', async () => {
    const { history } = json('trace', recording, '--task', '4').task;
    const visit = async (across, term) => {
      await ui.press('4');
      await ui.page.getByRole('gridcell', { name: '#4', exact: true }).click();
      await ui.tap(ui.at(across, -12));
      const terms = await ui.terms('#picked');
      await ui.page.locator(`#picked dt:text-is("${term}") + dd button`).click();
      return [terms.Duration, await ui.chips(), (await ui.terms('#picked')).State];
    };
    const [ready, parked] = [30, 55].map((ms) =>
      cell(history.findLast((span) => span.time_ns <= ms * MS).duration_ns),
    );
    assert.deepEqual(await visit(0.3, 'Woken by'), [ready, [`following ${EVIL}`], 'running']);
    assert.deepEqual(await visit(0.55, 'Held by'), [parked, ['following reader #5'], 'running']);
  });

  await check('stalls are marked, and listed longest first', async () => {
    await ui.assertColour(on(1, 'stalls', 0.7), 'stall');
    await ui.assertColour(on(0, 'stalls', 0.73), 'page');
    assert.equal((await ui.hover(on(0, 'stalls', 0.3))).title, `Stall in ${EVIL}`);
    await ui.press('6');
    assert.deepEqual(
      await ui.rows('Duration', 'Worker', 'Task', 'Cause'),
      json('stalls', recording).stalls.map((stall) => [
        cell(stall.duration_ns),
        `worker ${stall.worker}`,
        `${stall.task_name} #${stall.task}`,
        stall.cause,
      ]),
    );
    assert.match((await ui.rows('Stack'))[0][0], /^read server.cpp:\d+ ← load server.cpp:\d+$/);
    await ui.click('computing', 'gridcell');
    assert.equal(await ui.text('#shown'), 'Showing 80.0 ms');
    await ui.search('load');
    assert.deepEqual(await ui.rows('Task'), [['reader #5']]);
  });

  await check('a deadlock is announced, with its tasks a click away', async () => {
    assert.equal(
      await ui.text('#deadlocks'),
      `Deadlock, seen from 0.005 s: left</script> #6 waits on ${LOCK} 0xa0 held by right #7, ` +
        'which waits on mutex 0xb0 held by left</script> #6.',
    );
    const cycle = json('tasks', recording).deadlocks[0].flatMap((member) => [
      `${member.task_name} #${member.task}`,
      `waits on ${member.wait_reason} 0x${member.wait_object.toString(16)} held by`,
    ]);
    assert.deepEqual(await ui.texts('#findings .cycle li > *'), cycle);
    await ui.page.locator('#findings .cycle').getByRole('button', { name: 'right #7' }).click();
    assert.deepEqual(await ui.texts('#task .cycle li > *'), cycle);
    assert.deepEqual(await ui.chips(), ['following right #7']);
    assert.equal(await ui.total(), '95.0 ms');
    assert.deepEqual(await ui.texts('#ties :is(ul li, .frames li > :first-child)'), [
      'mutex 0xb0 held by left</script> #6',
      'lock',
      'pay',
    ]);
  });
});

test('beyond the limit, the shortest slices are left out and still counted', async (t) => {
  const script = new Script('chatty', { trace: true });
  script.task(1, 'chatty');
  script.sample({ round: 0, ticks: 4000, worker: 0, task: 1, state: 'sleeping' });
  // Every 10 µs it is ready for 1, runs for 3 and is parked for 6.
  const often = { times: 400_000, every: 10 * US };
  script.event('create', 0, { task: 1 });
  script.event('wake', 0, { ...often, task: 1 });
  script.event('switch', 1 * US, { ...often, task: 1 });
  script.event('switch', 4 * US, { ...often, other: 1 });
  const ui = await open(t, writePage(writeRecording('chatty', script)));
  assert.match(await ui.text('#notices'), /more than 1,000,000 slices.* shorter than 1.00 µs/);
  assert.ok((await ui.texts('#facts li')).includes('800,000 slices'));
  await ui.press('5');
  assert.deepEqual(await ui.rows('Running', 'Ready', 'Parked', 'Delays', 'Median delay'), [
    ['1.20 s', '400 ms', '2.40 s', '400,000', '< 1.00 µs'],
  ]);
});
