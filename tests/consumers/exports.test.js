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
  bytes,
  exactTotal,
  fiberscope,
  report,
  run,
  sum,
} from './fiberscope.js';
import { devtools, firefox, flameGraph, inFirefox, pprof, speedscope } from './readers.js';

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

// See save_annotated() in tests/analysis/made_up.cpp.
const annotated = [inFolder('annotated.fscope')];
const MiB = 2 ** 20;

test('pprof selects by zone, label and phase, and reads a heap profile', () => {
  const file = exported(annotated, 'pprof');
  const focused = (label) => sum(pprof(file, `-tagfocus=${label}`).own.values());
  assert.deepEqual(
    ['zone=parse', 'tenant=globex', 'phase=foreign'].map(focused),
    [40e6, 70e6, 20e6],
  );
  const heap = exported(annotated, 'pprof', '--live', '--readable');
  const sizes = (...flags) => Object.fromEntries(pprof(heap, '-unit=B', ...flags).own);
  assert.deepEqual(sizes(), { route: 2 * MiB, render: MiB, serve: 0 });
  assert.deepEqual(sizes('-alloc_space'), {
    parse: 5 * MiB,
    route: 2 * MiB,
    render: 1.5 * MiB,
    serve: 0,
  });
});

test('flamegraph.pl and speedscope weigh by bytes', async () => {
  const own = flameGraph(exported(annotated, 'collapsed', '--alloc'));
  assert.equal(own.get('parse') / 1e6, 5 * MiB);
  const live = await speedscope(exported(annotated, 'speedscope', '--live', '--readable'), bytes);
  assert.deepEqual(Object.fromEntries(live), { route: 2 * MiB, render: MiB });
});

test('the Firefox Profiler sees markers, counters and allocations', () => {
  inFirefox(exported(annotated, 'firefox'), (ask) => {
    const [query] = ask('thread', 'markers', '--search', 'query').byType;
    assert.deepEqual([query.count, query.durationStats.max], [3, 30]);
    const { fields, stack } = ask('marker', 'info', query.topMarkers[0].handle);
    assert.equal(fields.find(({ label }) => label === 'sql').value, 'a<b');
    assert.equal(stack.frames[0].name, 'fetch');
    assert.deepEqual(
      ask('counter', 'list').counters.map(({ label, graph }) => [label, Math.max(...graph)]),
      [
        ['queue', 10],
        ['live bytes', 7 * MiB],
      ],
    );
    const total = (strategy) =>
      sum(
        ask('thread', 'functions', '--strategy', strategy).functions.map((row) => row.selfSamples),
      );
    assert.equal(total('native-allocations'), 8.5 * MiB);
    // To the profiler, one that was not tracked is never freed.
    assert.equal(total('native-retained-allocations'), 3.5 * MiB);
  });
});

test('DevTools sees markers as timings', async () => {
  const { timings } = await devtools(exported(annotated, 'chrome'));
  assert.deepEqual(
    timings.performanceMeasures.map(({ name, dur }) => `${name} ${dur}`),
    ['query 4000', 'query 2000', 'query 30000'],
  );
  assert.deepEqual(
    timings.performanceMarks.map(({ name }) => name),
    ['miss', 'miss'],
  );
});
