// Runs the built command and a real Chromium, for the tests and the benchmark.
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { chromium } from 'playwright-core';

const build = process.env.FIBERSCOPE_BUILD;
if (!build) throw new Error('set FIBERSCOPE_BUILD to the build directory');

export const scratch = mkdtempSync(join(tmpdir(), 'fiberscope-viewer-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));

/** Runs in the scratch directory, with no display and no browser unless `env` names one. */
export function fiberscope(words, env = {}) {
  return spawnSync(resolve(build, 'bin/fiberscope'), words, {
    cwd: scratch,
    env: { PATH: process.env.PATH, ...env },
    encoding: 'utf8',
    maxBuffer: 1 << 28,
  });
}

export function writeRecording(name, script, limitBytes) {
  const path = join(scratch, `${name}.fscope`);
  const words = limitBytes ? [String(limitBytes)] : [];
  const options = { input: `${script.lines.join('\n')}\n`, maxBuffer: 1 << 30 };
  writeFileSync(path, execFileSync(resolve(build, 'bin/viewer_fixture'), words, options));
  return path;
}

/** One of the recordings that the tests of reports and exports use. */
export function madeUp(name) {
  const folder = join(scratch, 'made-up');
  if (mkdirSync(folder, { recursive: true }))
    execFileSync(resolve(build, 'bin/write-fixtures'), [folder]);
  return join(folder, `${name}.fscope`);
}

let pages = 0;

export function writePage(recording, ...words) {
  const path = join(scratch, `page-${++pages}.html`);
  const { status, stderr } = fiberscope(['view', recording, ...words, '-o', path]);
  if (status !== 0) throw new Error(`fiberscope view failed: ${stderr}`);
  return path;
}

export function launch() {
  const onPath = process.env.PATH.split(delimiter).map((directory) => join(directory, 'chromium'));
  const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync);
  if (!executablePath) throw new Error('chromium is not on PATH, and CHROMIUM is not set');
  return chromium.launch({
    executablePath,
    args: ['--disable-gpu', '--disable-quic'],
    ignoreDefaultArgs: ['--hide-scrollbars'],
  });
}
