// Each reader loads an export in the tool that it is for, and gives each function's own time in
// nanoseconds as that tool sees it.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';

import { analyzeTrace } from '@paulirish/trace_engine/analyze-trace.mjs';
import Ajv from 'ajv';
import { chromium } from 'playwright-core';

import { add, nanoseconds, run } from './fiberscope.js';

const installed = (file) => new URL(`node_modules/${file}`, import.meta.url);

export function pprof(file, ...flags) {
  const words = ['tool', 'pprof', '-top', '-unit=ns', '-nodefraction=0', '-symbolize=none'];
  const text = run(process.env.GO, [...words, ...flags, file]);
  const own = new Map();
  const total = new Map();
  for (const row of text.matchAll(
    /^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(.*?)( \(\S*inline\))?$/gm,
  )) {
    add(own, row[3], Number(row[1]));
    add(total, row[3], Number(row[2]));
  }
  return { own, total };
}

function onceItWorks(attempt) {
  const deadline = Date.now() + 60_000;
  for (;;) {
    try {
      return attempt();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
    }
  }
}

// `inspect` is given a function that asks the profiler something.
export function inFirefox(file, inspect) {
  const env = {
    ...process.env,
    PROFILER_CLI_SESSION_DIR: fs.mkdtempSync(path.join(path.dirname(file), 'session-')),
    PROFILER_CLI_NO_SYMBOLICATE: '1',
  };
  const cli = fileURLToPath(installed('.bin/profiler-cli'));
  const session = ['--session', 'test'];
  const ask = (...words) => JSON.parse(run(cli, [...words, ...session, '--json'], { env }));
  // `load` gives its daemon half a second to start, which a slow machine cannot do.
  const daemon = spawn(cli, ['--daemon', file, ...session], { env, stdio: 'ignore' });
  try {
    // A client that comes too early deletes the session's files, also those that the daemon has
    // written in the meantime. This is the last one that it writes.
    onceItWorks(() => fs.accessSync(path.join(env.PROFILER_CLI_SESSION_DIR, 'current.txt')));
    onceItWorks(() => ask('thread', 'list'));
    return inspect(ask);
  } finally {
    daemon.kill();
  }
}

export const firefox = (file) =>
  inFirefox(file, (ask) => {
    const own = new Map();
    const markers = new Map();
    for (const thread of ask('thread', 'list').threads) {
      const flags = ['--thread', thread.threadHandle, '--include-idle', '--limit', '0'];
      for (const row of ask('thread', 'functions', ...flags).functions) {
        add(own, row.name, row.selfSamples * 1e6);
      }
      markers.set(thread.name, thread.markerCount);
    }
    return { own, markers };
  });

// `workers` and `tasks` are the two kinds of thread. `runs` has the time of each task's slices.
export async function devtools(file) {
  const { data } = (await analyzeTrace(file)).parsedTrace;
  const seen = { workers: new Map(), tasks: new Map(), runs: new Map(), timings: data.UserTimings };
  for (const [pid, profiles] of data.Samples.profilesInProcess) {
    for (const [tid, { parsedProfile }] of profiles) {
      const thread = data.Renderer.processes.get(pid).threads.get(tid);
      const own = thread.name.startsWith('worker') ? seen.workers : seen.tasks;
      parsedProfile.forEachFrame(
        () => {},
        (_depth, node, _index, _start, _duration, selfMs) => {
          if (node !== parsedProfile.idleNode) add(own, node.functionName, selfMs * 1e6);
        },
      );
      for (const slice of thread.entries.filter((entry) => entry.cat === 'fiberscope')) {
        add(seen.runs, slice.name, slice.dur * 1e3);
      }
    }
  }
  return seen;
}

function assertSpeedscopeSchema(contents) {
  const schema = JSON.parse(
    fs.readFileSync(installed('speedscope/dist/release/file-format-schema.json')),
  );
  const ajv = new Ajv({ strict: false });
  assert.ok(ajv.validate(schema, contents), ajv.errorsText());
}

// Reads the table of the sandwich view, for one profile after another. Its times have two decimals.
export async function speedscope(file, parse = nanoseconds) {
  const contents = JSON.parse(fs.readFileSync(file));
  assertSpeedscopeSchema(contents);
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM,
    args: ['--enable-unsafe-swiftshader'],
  });
  try {
    const page = await browser.newPage({ viewport: { width: 800, height: 600 }, offline: true });
    await page.goto(installed('speedscope/dist/release/index.html').href);
    await page.locator('input[type=file]').setInputFiles(file);
    const own = new Map();
    for (const [index, profile] of contents.profiles.entries()) {
      const count = contents.profiles.length;
      await page
        .getByText(count > 1 ? `(${index + 1}/${count})` : profile.name)
        .first()
        .waitFor();
      await page.keyboard.press('3');
      for (const [name, time] of await readSandwich(page, parse)) add(own, name, time);
      await page.keyboard.press('n');
    }
    return own;
  } finally {
    await browser.close();
  }
}

// The table has rows only for what is in view, and is sorted by own time.
async function readSandwich(page, parse) {
  const rows = page.locator('tr:has(td):not([title])');
  await rows.first().waitFor();
  const own = new Map();
  for (let known = -1; known < own.size;) {
    known = own.size;
    const cells = await rows.evaluateAll((all) =>
      all.map((row) => [...row.cells].map((cell) => cell.textContent)),
    );
    for (const [, time, name] of cells) {
      if (parse(time) > 0) own.set(name, parse(time));
    }
    if (parse(cells.at(-1)[1]) === 0) break;
    await rows.last().evaluate((row) => {
      row.scrollIntoView();
      return new Promise((done) =>
        globalThis.requestAnimationFrame(() => globalThis.requestAnimationFrame(done)),
      );
    });
  }
  return own;
}

// Own time is what the boxes on top of a box leave bare. A tick is taken for a millisecond.
export function flameGraph(file) {
  const svg = run('perl', [process.env.FLAMEGRAPH, '--minwidth', '0', '--width', '1000000', file]);
  const entities = { amp: '&', lt: '<', gt: '>', quot: '"' };
  const boxes = [
    ...svg.matchAll(/<title>(.*) \(([\d,]+) samples, .*?<rect x="(.+?)" y="(.+?)" width="(.+?)"/g),
  ].map(([, name, count, x, y, width]) => ({
    name: name.replace(/&(\w+);/g, (_, entity) => entities[entity]),
    count: Number(count.replaceAll(',', '')),
    middle: Number(x) + Number(width) / 2,
    x: Number(x),
    y: Number(y),
    width: Number(width),
  }));
  const own = new Map();
  const rowHeight = 16;
  for (const box of boxes) {
    const callees = boxes.filter(
      (other) =>
        other.y === box.y - rowHeight && other.middle > box.x && other.middle < box.x + box.width,
    );
    add(own, box.name, callees.reduce((left, callee) => left - callee.count, box.count) * 1e6);
  }
  return own;
}
