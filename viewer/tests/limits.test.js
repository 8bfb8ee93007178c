// Recordings that are empty, cut short, deep or very large.
import assert from 'node:assert/strict';
import { statSync, truncateSync } from 'node:fs';
import { test } from 'node:test';
import { open } from './driver.js';
import { fiberscope, writePage, writeRecording } from './harness.js';
import { Script } from './script.js';
import { server } from './server.js';

/** One worker, running each of the tasks in turn. */
function busy(rounds, tasks) {
  const script = new Script('busy');
  script.worker(0, 'main');
  const stack = script.stack('work()');
  for (let task = 1; task <= tasks; task++) {
    script.task(task, task % 4 ? 'common' : 'rare');
    script.sample({
      round: task - 1,
      task,
      worker: 0,
      stack,
      labelled: true,
      times: rounds / tasks,
      every: tasks,
    });
  }
  return script;
}

test('a recording without samples says so on every tab', async (t) => {
  const ui = await open(t, writePage(writeRecording('empty', new Script('true'))));
  for (const tab of '12345') {
    await ui.press(tab, 'w');
    assert.equal(await ui.text('#empty h2'), 'This recording has no samples');
  }
});

test('the command’s filters apply, and the page says so', async (t) => {
  const recording = writeRecording('server', server());
  const ui = await open(
    t,
    writePage(recording, '--from', '0.35', '--to', '0.65', '--tasks', 'parser'),
  );
  assert.equal(await ui.total(), '200 ms');
  assert.equal(await ui.text('#shown'), 'Showing 300 ms');
  assert.match(
    await ui.text('#notices'),
    /only the samples that passed the filters --tasks parser --from 0.35 --to 0.65$/,
  );
  const none = await open(t, writePage(recording, '--tasks', 'nobody'));
  assert.equal(await none.text('#empty h2'), 'No sample passed the filters');
});

test('several recordings make one page, without cycle values', async (t) => {
  const recordings = ['one', 'two'].map((name) => writeRecording(name, server()));
  const ui = await open(t, writePage(...recordings));
  assert.equal(await ui.total(), '2.02 s');
  const card = await ui.hover(ui.onWorker(2, 0.2));
  assert.deepEqual([card.title, card.Cycles], ['parser #9', undefined]);
});

test('what a full buffer lost shows as dropped, after the last sample', async (t) => {
  const recording = writeRecording('full', busy(4000, 1), 20_000);
  const { dropped } = JSON.parse(fiberscope(['info', recording, '--json']).stdout).samples;
  const ui = await open(t, writePage(recording));
  assert.match(await ui.text('#notices'), /size limit/);
  const card = await ui.hover(ui.at(0.95, -10));
  assert.equal(card.State, 'dropped: buffer_full');
  assert.equal(card.Lost, `${dropped.buffer_full.toLocaleString('en-US')} samples`);
});

test('a file that was cut short shows what is left, with a warning', async (t) => {
  const recording = writeRecording('cut', busy(30_000, 1));
  truncateSync(recording, statSync(recording).size >> 1);
  const { recorded } = JSON.parse(fiberscope(['info', recording, '--json']).stdout).samples;
  const ui = await open(t, writePage(recording));
  assert.match(await ui.text('#notices'), /damaged or cut short/);
  assert.ok((await ui.texts('#facts li')).includes(`${recorded.toLocaleString('en-US')} samples`));
});

test('the end of a stack of 1,000 frames can be reached', async (t) => {
  const script = new Script('deep', { allTasks: false });
  script.sample({
    round: 0,
    worker: 0,
    task: 1,
    stack: script.stack(...Array(999).fill('again()'), 'bottom()'),
  });
  const ui = await open(t, writePage(writeRecording('deep', script)));
  assert.equal((await ui.hover(ui.onWorker(0, 0.5))).stack.at(-1), 'and 984 callers');
  await ui.press('2');
  await ui.page.getByRole('treegrid').focus();
  await ui.press('End');
  assert.deepEqual((await ui.rows('Function')).at(-1), ['bottom']);
});

test('more rows and lanes than an element can be tall scroll to the last', async (t) => {
  const tasks = 450_000;
  const ui = await open(t, writePage(writeRecording('many', busy(tasks, tasks))));
  await ui.click('Tasks');
  await ui.press('4');
  for (const id of ['#lanes', '#tasks-rows']) {
    await ui.page.locator(id).evaluate((host) => host.scrollTo(0, host.scrollHeight));
  }
  assert.deepEqual((await ui.rows('Task')).at(-1), [`#${tasks}`]);
  assert.equal((await ui.hover(ui.at(0.999, -4))).title, `rare #${tasks}`);
});

test('the lane under the pointer stays there when zooming changes the list', async (t) => {
  const ui = await open(t, writePage(writeRecording('turns', busy(400, 400))));
  await ui.click('Tasks');
  await ui.page.locator('#lanes').evaluate((host) => host.scrollTo(0, 195 * 20));
  const onTask201 = await ui.at(200.5 / 400, 5 * 20 + 10);
  assert.equal((await ui.hover(onTask201)).title, 'common #201');
  await ui.press('w', 'w');
  assert.equal(await ui.text('#shown'), '178 lanes in 178 ms');
  assert.equal((await ui.hover([onTask201[0] + 1, onTask201[1]])).title, 'common #201');
});

test('one sample among thousands in a pixel is still drawn, and found', async (t) => {
  const script = new Script('idle');
  script.task(1, '', { thread: true });
  const sleep = {
    worker: 0,
    task: 1,
    ticks: 2e6,
    state: 'sleeping',
    stack: script.stack('poll()'),
  };
  script.sample({ ...sleep, round: 0 });
  script.sample({ round: 2e6, worker: 0, task: 2, stack: script.stack('blip()') });
  script.sample({ ...sleep, round: 2e6 + 1 });
  const ui = await open(t, writePage(writeRecording('idle', script)));
  await ui.click('State');
  const [x, y] = await ui.at(0.5, 41);
  const nearby = await Promise.all([-1, 0].map((step) => ui.colours([x + step, y])));
  const found = nearby.findIndex((names) => names.includes('running'));
  assert.notEqual(found, -1);
  assert.deepEqual((await ui.hover([x + found - 1, y])).stack, ['blip']);
});

const TOO_MANY = 2_040_000;

test('beyond the limit, samples are merged and every total is kept', async (t) => {
  const script = busy(TOO_MANY, 4);
  const ui = await open(t, writePage(writeRecording('long', script)));
  assert.match(await ui.text('#notices'), /more than 2,000,000 samples.* slots of 16.0 ms\. /);
  assert.equal(await ui.text('#total'), '2,040 s of running time in 2,040,000 samples');
  await ui.press('5');
  assert.deepEqual(await ui.rows('Name', 'Tasks', 'Running'), [
    ['common', '3', '1,530 s'],
    ['rare', '1', '510 s'],
  ]);
});

test('where merging over time is not enough, tasks are merged by name', async (t) => {
  const script = busy(TOO_MANY, 10_000);
  const ui = await open(t, writePage(writeRecording('crowded', script)));
  assert.match(await ui.text('#notices'), /tasks that share a name are shown as one/);
  await ui.press('4');
  assert.deepEqual(await ui.rows('Task', 'Name', 'Running'), [
    ['', 'common', '1,530 s'],
    ['', 'rare', '510 s'],
  ]);
  await ui.press('6');
  assert.deepEqual(await ui.rows('Name', 'Running'), [
    ['no id', '2,040 s'],
    ['tenant=acme', '2,040 s'],
  ]);
});
