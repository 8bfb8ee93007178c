// The page opens on what `report` leads with, and tasks without names go by their kinds.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { open } from './driver.js';
import { writePage, writeRecording } from './harness.js';
import { cell, json, printed, reported } from './reports.js';
import { Script } from './script.js';
import { EVIL_TASK } from './server.js';

// No task has a name but #1, which blocks worker 0 from 300 to 400 ms. Worker 1 takes turns between
// two kinds of task. Every 20 ms a task begins to wait for ever, and #2 and #3 wait for each other.
function faults() {
  const script = new Script('faults');
  script.worker(0, 'main');
  script.worker(1, 'io');
  script.task(1, EVIL_TASK);
  for (let task = 2; task < 60; task++) script.task(task, '');
  const stuck = (round, task, entry, wait) => ({
    ...{ round, ticks: 1000 - round, task, wait, state: 'parked' },
    stack: script.stack(entry, 'take()'),
  });
  const samples = [
    stuck(5, 2, 'deposit()', script.wait('mutex', 0xa0, 3)),
    stuck(5, 8, 'listen()', script.wait('socket', 0xd0)),
    stuck(5, 3, 'withdraw()', script.wait('mutex', 0xb0, 2)),
    {
      round: 300,
      ticks: 100,
      task: 1,
      worker: 0,
      state: 'sleeping',
      stack: script.stack('log()', 'fsync()'),
    },
  ];
  const channel = script.wait('channel', 0xc0);
  for (let i = 0; i < 50; i++) samples.push(stuck(20 * i, 10 + i, 'session()', channel));
  for (let round = 0; round < 1000; round++) {
    const stack =
      round < 700 ? script.stack('render()', 'draw()') : script.stack('index()', 'sort()');
    samples.push({ round, task: (round < 700 ? 4 : 6) + (round % 2), worker: 1, stack });
  }
  for (const sample of samples.sort((a, b) => a.round - b.round)) script.sample(sample);
  return script;
}

const recording = writeRecording('faults', faults());
const path = writePage(recording);
const squeezed = (text) => text.replace(/\s+/g, '');

test('the page opens on the findings of `report`, each a link to its evidence', async (t) => {
  const ui = await open(t, path);
  const leading = printed('report', recording)
    .split(/^ *worker +tid/m)[0]
    .split('\n')
    .slice(2)
    .filter((line) => line && !line.startsWith('  more: '));
  const shown = await ui.texts('#findings :is(article > .link, article > p, h3, ul > li)');
  assert.deepEqual(shown.map(squeezed), leading.map(squeezed));
  assert.deepEqual(
    (await ui.texts('#findings article > .link')).map((title) => title.split(/:| of/)[0]),
    ['Deadlock', 'Blocking call', 'Tasks pile up'],
  );
  assert.equal(await ui.page.locator('img').count(), 0);

  const visit = async (name, ...filters) => {
    await ui.click('Findings');
    await ui.page.locator('#findings').getByRole('button', { name }).first().click();
    assert.equal(await ui.total(), reported(recording, ...filters).total);
    return ui.chips();
  };
  await ui.search('a filter that would hide it all');
  assert.deepEqual(await visit('Blocking call', '--tasks', '1'), [
    '0.300 s – 0.400 s',
    `following ${EVIL_TASK} #1`,
  ]);
  assert.equal(await ui.total(), cell(json('stalls', recording).stalls[0].duration_ns));
  assert.equal((await ui.hover(ui.onFrame(2, 0.5))).title, 'fsync');
  assert.deepEqual(await visit('Deadlock', '--tasks', '2'), ['following deposit #2']);
  assert.equal((await ui.texts('#task .cycle li')).length, 2);
  assert.deepEqual(await visit('pile up', '--tasks', 'session'), ['tasks named session']);
  assert.deepEqual(await visit('index', '--tasks', 'index'), ['tasks named index']);

  await ui.click('Close');
  await ui.reload();
  assert.equal(await ui.text('#findings'), '');
});

test('tasks without names are grouped and coloured by kind', async (t) => {
  const ui = await open(t, path);
  assert.deepEqual(await ui.texts('#legend button'), ['render', 'index']);
  await ui.assertColour(ui.at(0.3, 95), 'task-0');
  await ui.assertColour(ui.at(0.9, 95), 'task-1');
  await ui.press('5');
  assert.deepEqual(
    Object.fromEntries(await ui.rows('Name', 'Wall')),
    reported(recording, '--by', 'name').groups,
  );
});
