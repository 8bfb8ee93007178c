// Line numbers, and a function's source with its time by line. See save_server() in made_up.cpp.
import assert from 'node:assert/strict';
import { readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { open } from './driver.js';
import { madeUp, scratch, writePage } from './harness.js';
import { printed } from './reports.js';

const recording = madeUp('server');
const source = join(scratch, 'app.cpp');
const textOf = (line) => `</script><img src=x onerror=alert(${line})>`;
writeFileSync(source, Array.from({ length: 100 }, (_, i) => `\t${textOf(i + 1)}\n`).join(''));

/** Total and line, for each line of the function that has any running time. */
function reportedLines(name) {
  const words = ['--source', name, '--source-dir', scratch, '--states', 'running', '--by', 'none'];
  const lines = printed('report', recording, ...words).matchAll(/ ([\d.]+ ms) +(\d+) +<\/script>/g);
  return Array.from(lines, (found) => found.slice(1));
}

/** Total, self, line and text. */
async function listing(ui, rows = '[role=row]') {
  await ui.settle();
  return ui.page
    .locator(`#listing ${rows}`)
    .evaluateAll((found) => found.map((row) => [...row.children].map((cell) => cell.textContent)));
}

const sampledLines = async (ui) =>
  (await listing(ui, '.sampled')).map(([total, , line]) => [total, line]);

test('frames have their lines, and no source is in a page unless it was asked for', async (t) => {
  const path = writePage(recording);
  assert.match(readFileSync(path, 'utf8'), /"sourceLines":\{"rows":0,/);
  const ui = await open(t, path);
  await ui.hover(ui.at(0.6, 30));
  const { stack } = await ui.tooltip();
  assert.deepEqual(stack, ['hash', 'lookup', 'serve']);
  assert.deepEqual(await ui.texts('#tooltip .place'), ['app.cpp:30', 'app.cpp:20', 'app.cpp:4']);
  const card = await ui.hover(ui.onFrame(1, 0.1));
  const ofCard = Object.entries(card).filter(([term]) => term.startsWith('app.cpp:'));
  assert.deepEqual(
    ofCard.map(([term, total]) => [total, term.split(':')[1]]).sort(),
    reportedLines('serve'),
  );
  assert.equal(ofCard.length, 2);
  await ui.press('2');
  assert.deepEqual((await ui.rows('Function', 'Line'))[0], ['serve', 'app.cpp:4 +1']);
  await ui.click('app.cpp:10');
  assert.deepEqual(await sampledLines(ui), reportedLines('parse'));
  assert.match(await ui.text('#listing'), /--include-source/);
});

test('with --include-source, a function has its text and the times that report gives', async (t) => {
  const include = ['--include-source', '--source-dir', scratch];
  const ui = await open(t, writePage(recording, ...include), {
    viewport: { width: 1400, height: 1100 },
  });
  await ui.click('Source', 'tab');
  // One is inlined, and one recursive.
  for (const name of ['lookup', 'walk', 'reindex']) {
    await ui.page.locator('#functions').getByRole('gridcell', { name, exact: true }).click();
    assert.deepEqual(await sampledLines(ui), reportedLines(name), name);
    assert.equal(reportedLines(name).length, 2);
  }
  await ui.reload();
  const lines = (await listing(ui)).filter(([, , line]) => line);
  assert.deepEqual(
    lines.map(([, , line, text]) => [Number(line), text]),
    Array.from({ length: 18 }, (_, i) => [32 + i, `    ${textOf(32 + i)}`]),
  );
  assert.equal(await ui.page.locator('img').count(), 0);
  assert.doesNotMatch(await ui.text('#listing'), /newer/);
  await ui.close();

  utimesSync(source, 5e9, 5e9);
  const edited = await open(t, writePage(recording, ...include));
  await edited.click('Source', 'tab');
  assert.match(await edited.text('#listing'), /newer than the recording/);
});

test('only the lines near a frame go into a page', () => {
  const page = readFileSync(
    writePage(recording, '--include-source', '--source-dir', scratch),
    'utf8',
  );
  const { sourceLines } = JSON.parse(/id="data">(.*?)<\/script>/s.exec(page)[1]).tables;
  // The last frame is on line 60 of 100.
  assert.equal(sourceLines.rows, 68);
});
