// A moment that `fiberscope tasks -o` saved opens on its groups.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { test } from 'node:test';
import { open } from './driver.js';
import { command, scratch, writePage, writeRecording } from './harness.js';
import { json, printed } from './reports.js';
import { Script } from './script.js';
import { EVIL_FUNCTION, EVIL_TASK } from './server.js';

/** Each group's title, from the page and from what `tasks` prints. */
async function assertGroups(ui, recording, ...filters) {
  const titles = printed('tasks', recording, ...filters).match(/^[\d,]+ tasks? (?!in ).*$/gm);
  assert.deepEqual(await ui.texts('#moment h2'), titles);
  const count = json('tasks', recording, ...filters).groups.reduce(
    (sum, group) => sum + group.count,
    0,
  );
  assert.equal(await ui.total(), count.toLocaleString('en-US'));
}

test('the groups are those of `tasks`, and lead to their tasks and holders', async (t) => {
  const script = new Script('server');
  script.worker(0, 'main');
  script.task(1, EVIL_TASK);
  script.sample({ round: 0, task: 1, worker: 0, stack: script.stack('serve()', EVIL_FUNCTION) });
  const lock = { stack: script.stack('serve()', 'lock()'), wait: script.wait('mutex', 0xa0, 1) };
  const receive = { stack: script.stack('serve()', 'receive()'), wait: script.wait('channel', 0) };
  for (let task = 2; task <= 1500; task++) {
    script.task(task, task % 3 ? 'session' : 'client');
    // A walk that took long weighs more, and still stands for one task.
    script.sample({ round: 0, task, weight: 7e6, state: 'parked', ...(task < 6 ? lock : receive) });
  }
  const recording = writeRecording('moment', script);
  const ui = await open(t, writePage(recording));
  await assertGroups(ui, recording);
  const { count, names } = json('tasks', recording).groups.at(-1);
  assert.match(await ui.text('#waiting-kinds'), new RegExp(`^${names.session}session parked`));
  assert.ok(await ui.page.locator('#timeline').isHidden());
  assert.deepEqual(await ui.texts('#moment p'), [
    `${EVIL_TASK} #1`,
    `3 session, 1 client; for example session #2, which waits on mutex 0xa0 held by ${EVIL_TASK} #1`,
    `${names.session} session, ${names.client} client; for example client #6`,
  ]);
  await ui.page
    .locator('#moment')
    .getByRole('button', { name: 'client', exact: true })
    .first()
    .click();
  await assertGroups(ui, recording, '--tasks', 'client');
  await ui.page.locator('#moment').getByRole('button', { name: EVIL_TASK }).click();
  await assertGroups(ui, recording, '--tasks', '1');
  assert.deepEqual(await ui.texts('#picked li > :first-child'), [EVIL_FUNCTION, 'serve']);

  await ui.press('Escape', '2');
  assert.equal(
    (await ui.hover(ui.onFrame(2, 0.5))).Total,
    `${count.toLocaleString('en-US')} (99.7%)`,
  );
});

test('the moment of a live process opens on its groups, prepared or not', async (t) => {
  const waits = ['sh', '-c', 'echo ready; read line'];
  for (const [program, ...words] of [waits, [command, 'run', '--', ...waits]]) {
    const child = spawn(program, words, {
      stdio: ['pipe', 'pipe', 'ignore'],
      env: { PATH: process.env.PATH },
    });
    t.after(() => child.stdin.end());
    await once(child.stdout, 'data');
    const recording = join(scratch, `${child.pid}.fscope`);
    printed('tasks', '--pid', String(child.pid), '-o', recording);
    const ui = await open(t, writePage(recording));
    await assertGroups(ui, recording);
    await ui.close();
  }
});
