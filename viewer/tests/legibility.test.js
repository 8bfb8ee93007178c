// What must be seen at a glance, in a narrow window too, and what must be copied exactly.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { open } from './driver.js';
import { madeUp, writePage, writeRecording } from './harness.js';
import { json, printed } from './reports.js';
import { Script } from './script.js';

const NARROW = { viewport: { width: 960, height: 800 } };

// Worker 0 runs twelve kinds of task, is blocked in one from 600 to 800 ms, and then idles.
function crowd() {
  const script = new Script('crowd');
  script.worker(0, 'main');
  script.task(1, '', { pinned: 0, thread: true });
  const stack = script.stack('serve()');
  for (let kind = 0; kind < 12; kind++) {
    const task = kind + 2;
    script.task(task, `a kind of task with a long name, number ${kind}`);
    script.sample({ round: 50 * kind, times: 50 - kind, worker: 0, task, stack });
  }
  const asleep = { worker: 0, state: 'sleeping', ticks: 200 };
  script.sample({ ...asleep, round: 600, task: 2, stack: script.stack('serve()', 'fsync()') });
  script.sample({ ...asleep, round: 800, task: 1, stack: script.stack('poll()') });
  script.sample({ round: 1000, ticks: 20, worker: 0, drop: 'missed_tick' });
  return script;
}

/** The texts of those of the elements that are cut short, or not wholly in the window. */
async function unreadable(ui, selector) {
  await ui.settle();
  return ui.page.locator(`${selector} >> visible=true`).evaluateAll((found) =>
    found
      .filter((part) => {
        const { left, right, top, bottom } = part.getBoundingClientRect();
        const ends = [left + 1, right - 1].map((x) =>
          document.elementFromPoint(x, (top + bottom) / 2),
        );
        return part.scrollWidth > part.clientWidth + 1 || !ends.every((end) => part.contains(end));
      })
      .map((part) => part.textContent),
  );
}

test('a blocked worker stands out, and the legend has every colour', async (t) => {
  const recording = writeRecording('crowd', crowd());
  const ui = await open(t, writePage(recording), NARROW);
  const [stall] = json('stalls', recording).stalls;
  assert.deepEqual([stall.cause, stall.time_ns, stall.duration_ns], ['blocked', 600e6, 200e6]);
  const at = (ms) => ui.at(ms / 1020, 45);
  assert.match((await ui.colours(at(790))).join(), /^blocked/);
  assert.equal((await ui.hover(at(700))).State, 'sleeping, blocked in fsync');
  await ui.assertColour(at(990), 'sleeping');
  assert.equal((await ui.hover(at(900))).State, 'sleeping');

  await ui.hover([1, 1]);
  const keys = await ui.page
    .locator('#legend .swatch')
    .evaluateAll((found) => found.map((key) => /--([\w-]+)/.exec(key.getAttribute('style'))[1]));
  for (const ms of [...Array.from({ length: 12 }, (_, kind) => 50 * kind + 20), 990, 1010]) {
    const colours = await ui.colours(at(ms));
    assert.ok(
      colours.some((colour) => keys.includes(colour)),
      `no key for ${colours}`,
    );
  }
  assert.ok(keys.includes('blocked'));
  assert.deepEqual(await unreadable(ui, '#legend > *, #facts li'), []);

  // The value is above 2^53, and the search box is somewhere to paste it.
  await ui.tap(at(20));
  const { Time } = await ui.terms('#picked');
  await ui.page.locator('#picked dt:text-is("Cycles") + dd button').click();
  await ui.press('/', 'ControlOrMeta+v');
  const cycles = await ui.page.inputValue('#search');
  const sample = `"cycles":${cycles},"time_ns":${Math.round(parseFloat(Time) * 1e9)},`;
  assert.ok(printed('export', recording, '--format', 'jsonl').includes(sample), sample);
});

test('every table can be read at 960 px', async (t) => {
  const CELLS = '[role=tabpanel] :is([role=columnheader], [role=row]:first-child > .number)';
  for (const name of ['annotated', 'traced']) {
    const ui = await open(t, writePage(madeUp(name)), NARROW);
    for (const tab of await ui.page.getByRole('tab').all()) {
      await tab.click();
      assert.deepEqual(await unreadable(ui, CELLS), [], await tab.textContent());
    }
    // Beside the panel of a task there is less room. The table then scrolls, under the names.
    await ui.press('4');
    await ui.click('#1', 'gridcell');
    const last = name === 'traced' ? 'Longest delay' : 'Longest wait';
    assert.ok((await unreadable(ui, CELLS)).includes(last));
    await ui.page.getByRole('grid').evaluate((host) => host.scrollTo(host.scrollWidth, 0));
    const hidden = await unreadable(ui, CELLS);
    assert.deepEqual(
      ['Task', 'Name', last].filter((title) => hidden.includes(title)),
      [],
    );
    await ui.close();
  }
});
