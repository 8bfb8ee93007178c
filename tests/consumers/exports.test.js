// Every export, loaded in its real consumer, must say what `report` says.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { after, test } from 'node:test';

import {
  assertAgrees,
  assertRoughly,
  built,
  exactTotal,
  fiberscope,
  report,
  run,
  sum,
} from './fiberscope.js';
import { devtools, firefox, flameGraph, pprof, speedscope } from './readers.js';

const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'fiberscope-'));
after(() => fs.rmSync(folder, { recursive: true }));
const inFolder = (name) => path.join(folder, name);

run(built('write-fixtures'), [folder]);
const real = [inFolder('real.fscope')];
const madeUp = [inFolder('server.fscope'), inFolder('awkward.fscope')];
fiberscope(
  'record',
  '--all-tasks',
  '-o',
  ...real,
  '--',
  built('example-server'),
  '--seconds',
  '1',
  '--clients',
  '4',
);

function exported(files, format, ...flags) {
  fiberscope('export', ...files, '--format', format, '-o', inFolder(`out.${format}`), ...flags);
  return inFolder(`out.${format}`);
}

const AS_RECORDED = ['--full-names', '--all-frames'];
const ON_WORKERS = ['--states', 'running,sleeping'];

for (const { title, files, flags, style } of [
  { title: 'a real program', files: real, flags: ['--readable'], style: [] },
  { title: 'two recordings with awkward names', files: madeUp, flags: [], style: AS_RECORDED },
]) {
  const expected = report(files, style);
  const total = exactTotal(files);

  test(`go tool pprof reads ${title}`, () => {
    const { own } = pprof(exported(files, 'pprof', ...flags));
    assertAgrees(own, report(files, style.slice(1)));
    assert.equal(sum(own.values()), total);
  });

  test(`the Firefox Profiler reads ${title}`, () => {
    const { own, markers } = firefox(exported(files, 'firefox', ...flags));
    assertAgrees(own, expected);
    assert.ok(Math.abs(sum(own.values()) - total) <= total * 1e-6);
    assert.ok(sum(markers.values()) > 0);
  });

  test(`DevTools reads ${title}`, async () => {
    const { workers, tasks } = await devtools(exported(files, 'chrome', ...flags));
    assertAgrees(workers, report(files, [...style, ...ON_WORKERS]));
    assert.ok(tasks.size > 0);
  });

  test(`speedscope reads ${title}`, async () => {
    assertAgrees(await speedscope(exported(files, 'speedscope', ...flags)), expected);
  });

  test(`flamegraph.pl reads ${title}`, () => {
    const own = flameGraph(exported(files, 'collapsed', ...flags));
    assertAgrees(own, expected);
    assert.equal(sum(own.values()), total - (total % 1e6));
  });
}

test('pprof counts one sample for each attempt', () => {
  const { own } = pprof(exported(real, 'pprof'), '-sample_index=samples', '-unit=count');
  assert.equal(
    sum(own.values()),
    JSON.parse(fiberscope('info', '--json', ...real)).samples.attempted,
  );
});

test('pprof selects and groups by labels', () => {
  const file = exported(madeUp, 'pprof');
  const focused = (label) => sum(pprof(file, `-tagfocus=${label}`).own.values());
  assert.equal(focused('worker=^0$'), 100e6);
  assert.equal(focused('state=sleeping'), 50e6);
  assert.equal(focused('task_name=reader'), 200e6);
  assert.equal(focused('wait_reason=channel'), 200e6);
  assert.equal(focused('pid=^200$'), 68e6);
  assert.equal(pprof(file, '-tagroot=task').total.get('2'), 90e6);
});

test('pprof sees lines, and inlined calls in their order', () => {
  const file = exported(madeUp, 'pprof');
  assert.equal(pprof(file, '-lines').own.get('parse /made/up/app.cpp:12'), 10e6);
  assert.equal(pprof(file).own.get('lookup'), 20e6);
  assert.equal(pprof(file, '-noinlines').own.get('serve'), 20e6);
  assert.equal(pprof(file).own.get('operator<<'), 30e6);
});

test('DevTools sees waiting tasks, and runs as slices', async () => {
  const { tasks, runs } = await devtools(exported(madeUp, 'chrome', '--readable'));
  assertAgrees(tasks, report(madeUp, ['--states', 'parked']));
  assertRoughly(runs.get('task 1 request'), 100e6, 'the runs of a task');
  assertRoughly(runs.get('task 2 indexer'), 40e6, 'the runs of a task');
});

test("DevTools and the Firefox Profiler see a trace's exact slices", async () => {
  const traced = [inFolder('traced.fscope')];
  const { runs } = await devtools(exported(traced, 'chrome'));
  assertRoughly(runs.get('task 1 request'), 1.65e6, 'the runs of a task');
  const { markers } = firefox(exported(traced, 'firefox'));
  assert.equal(markers.get('worker 0 main'), 5);
});
