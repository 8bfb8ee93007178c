// The address holds the view: for Reload, for Back and Forward, and for a colleague.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { open } from './driver.js';
import { madeUp, writePage, writeRecording } from './harness.js';
import { reported } from './reports.js';
import { EVIL_FUNCTION, EVIL_TASK, server } from './server.js';

const recording = writeRecording('server', server());
const path = writePage(recording);

/** All that a person can see of the view, but for the canvases. */
async function seen(ui) {
  await ui.settle();
  return ui.page.evaluate(() => ({
    texts: Array.from(
      document.querySelectorAll(
        '#chips button, #total, #shown, aside:not([hidden]), [aria-pressed=true], ' +
          '[role=tab][aria-selected=true], [role=tabpanel]:not([hidden]) :is([role=row], [aria-sort])',
      ),
      (part) => part.textContent,
    ),
    allFrames: document.querySelector('#all-frames').checked,
    search: document.querySelector('#search').value,
    by: document.querySelector('#by')?.value,
    background: getComputedStyle(document.body).backgroundColor,
  }));
}

for (const scheme of ['file', 'http']) {
  test(`a view outlasts Reload, and opens for a colleague, by ${scheme}`, async (t) => {
    const ui = await open(t, path, { scheme });
    assert.equal(await ui.address(), '');
    await ui.click('All frames', 'checkbox');
    await ui.tap(ui.onFrame(2, 0.55));
    await ui.select(0.1, 0.25);
    await ui.tap(ui.onWorker(1, -0.1));
    await ui.clickKey(EVIL_TASK);
    await ui.tap(ui.onWorker(1, 0.2));
    await ui.search('</script><!--"&amp;');
    await ui.press('w', 't', '4');
    await ui.page.getByRole('button', { name: 'Parked' }).click();
    await ui.click('Tasks');
    const filters = ['--from', '0.1', '--to', '0.25', '--threads', '1', '--tasks', '4'];
    assert.equal(await ui.total(), reported(recording, ...filters, '--states', 'running').total);

    const [before, address] = [await seen(ui), await ui.address()];
    assert.match(address, /^#[\w%&=.+*-]+$/, 'no name is in the address as it stands');
    await ui.reload();
    assert.deepEqual(await seen(ui), before);
    const colleague = await open(t, writePage(recording), { scheme, address });
    assert.deepEqual(await seen(colleague), before);
    await colleague.press('1');
    assert.equal((await colleague.hover(colleague.onFrame(2, 0.99))).title, EVIL_FUNCTION);
    assert.equal(await colleague.page.locator('img').count(), 0);
  });

  test(`Back and Forward take a gesture at a time, by ${scheme}`, async (t) => {
    const ui = await open(t, path, { scheme });
    const views = [await seen(ui)];
    for (const gesture of [
      () => ui.select(0.2, 0.6),
      () => ui.select(0.7, 0.9),
      () => ui.press('2'),
      () => ui.click('All frames', 'checkbox'),
      () => ui.press('w', 'w', 'a'),
      () => ui.press('/', 'r', 'e', 'p', 'Enter'),
    ]) {
      await gesture();
      views.push(await seen(ui));
    }
    assert.equal(new Set(views.map((view) => JSON.stringify(view))).size, views.length);
    for (const view of views.toReversed().slice(1)) {
      await ui.go(-1);
      assert.deepEqual(await seen(ui), view);
    }
    await ui.go(views.length - 1);
    assert.deepEqual(await seen(ui), views.at(-1));
  });
}

test('tags, their grouping, the measure and a marker are in the address', async (t) => {
  const ui = await open(t, writePage(madeUp('annotated')));
  await ui.page.getByLabel('Group by').selectOption('label tenant');
  await ui.page.locator('#legend button').first().click();
  await ui.click('Wall');
  await ui.click('Markers', 'tab');
  await ui.page.getByRole('gridcell').first().click();
  const before = await seen(ui);
  assert.match(await ui.address(), /measure=wall.*tag=.*acme&marker=\d&by=label/);
  await ui.reload();
  assert.deepEqual(await seen(ui), before);
});

test('a damaged link opens the whole recording, and says so', async (t) => {
  const ui = await open(t, path, { address: '#task=%E0%A4%A&<img src=x onerror=alert(1)>' });
  const whole = await seen(ui);
  assert.equal(await ui.total(), reported(recording, '--states', 'running').total);
  assert.match(await ui.text('#bad-link'), /link is damaged.*whole recording is shown/);
  await ui.select(0.2, 0.6);
  assert.equal(await ui.text('#bad-link'), '');

  const good = await ui.address();
  const other = await open(t, writePage(recording, '--threads', '0'));
  await other.select(0.2, 0.6);
  const damaged = [
    [good.slice(0, -1), /cut short/],
    [good.slice(0, good.indexOf('&') - 1), /cut short/],
    [await other.address(), /another recording/],
    [good.replace('range=', 'range=9'), /“range”/],
    ...['task=99', 'name=nobody', 'worker=2', 'tab=markers', 'measure=live', 'frame=x', 'zoom=NaN']
      .concat('sort=tasks.constructor', 'sort=tasks', 'theme=x', 'marker=0', 'figures=trace')
      .map((field) => [`#${field}&${good.slice(1)}`, new RegExp(`“${field.split('=')[0]}”`)]),
    [`#__proto__=1&${good.slice(1)}`, /does not know/],
  ];
  await other.close();
  for (const [address, fault] of damaged) {
    await ui.go(address);
    assert.match(await ui.text('#bad-link'), fault);
    assert.deepEqual(await seen(ui), whole, address);
  }
  await ui.go(good);
  assert.deepEqual([await ui.chips(), await ui.text('#bad-link')], [['0.200 s – 0.600 s'], '']);
});
