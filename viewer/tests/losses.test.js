// What a recording dropped or never saw is said, and totals say where they come from.
import assert from 'node:assert/strict';
import { statSync, readFileSync, writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { open } from './driver.js';
import { madeUp, writePage, writeRecording } from './harness.js';
import { cell, json, printed } from './reports.js';
import { Script } from './script.js';
import { server } from './server.js';

async function losses(ui) {
  await ui.settle();
  return ui.page
    .locator('#losses tr:has(td)')
    .evaluateAll((rows) => rows.map((row) => [...row.cells].map((one) => one.textContent)));
}

/** Reason, samples and time, from the drops that an export lists. */
function exportedLosses(recording, ...filters) {
  const sums = {};
  const lines = printed('export', recording, '--format', 'jsonl', '--drops', ...filters);
  for (const line of lines.trim().split('\n')) {
    const { kind, reason, count, weight_ns: time } = JSON.parse(line);
    const [lost, before] = sums[reason] ?? [0, 0];
    if (kind === 'drop') sums[reason] = [lost + count, before + time];
  }
  return Object.entries(sums).map(([reason, [lost, time]]) => [reason, String(lost), cell(time)]);
}

test('drops are summed by reason, each with its remedy', async (t) => {
  const script = server();
  script.sample({ round: 990, times: 3, worker: 1, drop: 'mid_switch' });
  const recording = writeRecording('server', script);
  const ui = await open(t, writePage(recording));
  assert.ok((await ui.texts('#legend > *')).includes('dropped'));
  assert.equal(await ui.text('#notices'), '');
  await ui.page.locator('#facts button').click();
  const figures = async () => (await losses(ui)).map((row) => row.slice(0, 3));
  assert.deepEqual(await figures(), exportedLosses(recording));
  assert.deepEqual((await losses(ui))[0].slice(4), [
    'The listener fell behind.',
    'Lower the rate or give it a free core.',
  ]);
  assert.match((await losses(ui))[1][5], /--trace/);
  await ui.select(0.304, 0.9);
  assert.deepEqual(await figures(), exportedLosses(recording, '--from', '304ms', '--to', '900ms'));
  await ui.tap(ui.onWorker(0, -0.1));
  assert.equal(await ui.text('#empty span'), 'No dropped sample passes all of the filters above.');
});

test('a recording of threads alone says what it lacks, and what could not be read', async (t) => {
  const script = new Script('threads', { allTasks: false });
  script.worker(0, 'main');
  script.task(1, '', { pinned: 0, thread: true });
  script.sample({ round: 0, times: 60_000, worker: 0, task: 1, stack: script.stack('work()') });
  const recording = writeRecording('threads', script);
  const middle = statSync(recording).size >> 1;
  writeFileSync(recording, readFileSync(recording).fill(0xff, middle, middle + 8));
  const { warnings, samples } = json('info', recording);
  const ui = await open(t, writePage(recording));
  assert.match(warnings.at(-1), /no fiber was seen, and no switch/);
  assert.deepEqual(await ui.texts('#notices li'), [
    ...warnings.map((warning) => `Warning: ${warning}.`),
    'Only running tasks were sampled. Record with --all-tasks to see where the others wait.',
  ]);
  const unread = samples.dropped.file_damaged.toLocaleString('en-US');
  assert.match(await ui.text('#facts'), new RegExp(`samples${unread} dropped`));
  await ui.click('Losses', 'tab');
  assert.deepEqual((await losses(ui))[0].slice(0, 2), ['file_damaged', unread]);
});

test('merged recordings have the mean of their rates', async (t) => {
  const slow = new Script('slow', { allTasks: false });
  slow.sample({ round: 0, ticks: 3000, worker: 0 });
  slow.missTicks(2400);
  const recordings = [writeRecording('fast', server()), writeRecording('slow', slow)];
  const infos = recordings.map((recording) => json('info', recording));
  const sum = (valueOf) => infos.reduce((total, info) => total + valueOf(info), 0);
  const mean = sum((info) => info.achieved_hz * info.duration_ns) / sum((info) => info.duration_ns);
  const ui = await open(t, writePage(...recordings));
  assert.equal((await ui.texts('#facts li'))[0], `3.00 s at ${mean} Hz on average`);
  assert.match(await ui.text('#notices'), /Only running tasks were sampled in some recordings/);
});

test('under Exact, the total line and a task’s totals are those of `trace`', async (t) => {
  const recording = madeUp('traced');
  const names = json('trace', recording).names.filter(({ name }) => !name.endsWith('(thread)'));
  const sum = (...keys) =>
    cell(names.reduce((all, name) => all + keys.reduce((own, key) => own + name[key], 0), 0));
  const ui = await open(t, writePage(recording));
  const sampled = await ui.text('#total');
  for (const tab of '45') {
    await ui.press(tab);
    assert.equal(
      await ui.text('#total'),
      `${sum('running_ns')} of running time of tasks, from the trace`,
    );
  }
  await ui.choose('samples');
  assert.equal(await ui.text('#total'), sampled);
  await ui.choose('trace');
  await ui.choose('waiting');
  assert.equal(await ui.total(), sum('ready_ns', 'parked_ns'));

  await ui.press('4');
  await ui.click('#1', 'gridcell');
  const request = names.find(({ name }) => name === 'request');
  assert.equal(await ui.total(), cell(request.ready_ns + request.parked_ns));
  assert.deepEqual(await ui.terms('#task-totals'), {
    Running: cell(request.running_ns),
    Ready: cell(request.ready_ns),
    Parked: cell(request.parked_ns),
    Total: cell(request.lifetime_ns),
    Delays: String(request.delays),
  });
});
