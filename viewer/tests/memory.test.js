// Which task holds the memory, and the one meaning of "live".
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { open } from './driver.js';
import { writePage, writeRecording } from './harness.js';
import { Script } from './script.js';
import { reported } from './reports.js';

const MS = 1_000_000;
const MIB = 1 << 20;

// Only #2 is ever sampled or traced. The caches, and the worker's own stack, have only allocations.
function heap() {
  const script = new Script('heap', { trace: true });
  script.worker(0, 'main');
  script.task(1, '', { pinned: 0, thread: true });
  script.task(2, 'parser');
  script.task(3, 'cache');
  script.task(4, 'cache');
  const stack = script.stack('serve()', 'grow()');
  script.event('create', 0, { task: 2 });
  script.event('switch', 0, { task: 2, other: 1 });
  script.sample({ round: 0, times: 100, task: 2, worker: 0, stack });
  script.allocation(5 * MS, { task: 1, stack, bytes: 3 * MIB });
  script.allocation(10 * MS, { task: 3, stack, bytes: 40 * MIB });
  script.allocation(20 * MS, { task: 2, stack, bytes: 90 * MIB, freed: 30 * MS });
  script.allocation(40.2 * MS, { task: 4, stack, bytes: 5 * MIB });
  script.allocation(50 * MS, { task: 4, stack, bytes: 7 * MIB, freed: 70.8 * MS });
  script.allocation(60 * MS, { task: 2, stack, bytes: 1 * MIB });
  script.allocation(100 * MS, { task: 2, stack, bytes: 11 * MIB });
  return script;
}

const recording = writeRecording('heap', heap());
const bytesBy = (by, ...words) => reported(recording, '--by', by, ...words).groups;

test('the tables say which task holds the memory, as report does', async (t) => {
  const ui = await open(t, writePage(recording));
  const column = async (heading, keyOf) =>
    Object.fromEntries(
      (await ui.rows(heading, 'Task', 'Name'))
        .filter(([size]) => size !== '–')
        .map(([size, task, name]) => [keyOf(task, name), size]),
    );
  const compare = async (...range) => {
    for (const [heading, flag] of Object.entries({ Allocated: '--alloc', Live: '--live' })) {
      await ui.press('4');
      const ofTasks = await column(heading, (task, name) => `task ${task.slice(1)} ${name}`);
      assert.deepEqual(ofTasks, bytesBy('task', flag, ...range));
      await ui.press('5');
      assert.deepEqual(await column(heading, (_, name) => name), bytesBy('name', flag, ...range));
    }
  };
  await compare();
  await ui.choose('live');
  assert.deepEqual((await ui.rows('Name', 'Tasks', 'Live'))[0], ['cache', '2', '45.0 MiB']);
  await ui.click('Sampled');
  await compare();
  await ui.select(0.15, 0.65);
  await compare('--from', '15ms', '--to', '65ms');
  assert.equal(
    await ui.text('#total'),
    '13.0 MiB of memory live at 65.0 ms, allocated since 15.0 ms, in 3 samples',
  );
  await ui.press('4');
  assert.deepEqual((await ui.rows('Task')).flat(), ['#4', '#2']);
  await ui.click('#4', 'gridcell');
  assert.equal(
    await ui.total(),
    reported(recording, '--live', '--tasks', '4', '--from', '15ms', '--to', '65ms').total,
  );
});

test('view --from and --to mean by "live" what report means', async (t) => {
  for (const range of [
    ['--from', '35ms'],
    ['--from', '40.5ms', '--to', '70.5ms'],
  ]) {
    const ui = await open(t, writePage(recording, ...range));
    await ui.click('Allocated');
    assert.equal(await ui.total(), reported(recording, '--alloc', ...range).total);
    await ui.click('Live');
    assert.equal(await ui.total(), reported(recording, '--live', ...range).total);
    // The graph is below the worker's lane. Two thirds along either page, it is past 60 ms.
    const { Value, From } = await ui.hover(ui.at(0.68, 80));
    const until = `${parseFloat(From) * 1000 + 0.1}ms`;
    assert.equal(Value, reported(recording, '--live', ...range.slice(0, 2), '--to', until).total);
    await ui.close();
  }
});
