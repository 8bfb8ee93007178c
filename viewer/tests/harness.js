// Runs the built command and a real browser, for the tests and the benchmark.
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { chromium, firefox } from 'playwright-core';

const build = process.env.FIBERSCOPE_BUILD;
if (!build) throw new Error('set FIBERSCOPE_BUILD to the build directory');

export const scratch = mkdtempSync(join(tmpdir(), 'fiberscope-viewer-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));

export const command = resolve(build, 'bin/fiberscope');

/** Runs in the scratch directory, with no display and no browser unless `env` names one. */
export function fiberscope(words, env = {}) {
  return spawnSync(command, words, {
    cwd: scratch,
    env: { PATH: process.env.PATH, ...env },
    encoding: 'utf8',
    maxBuffer: 1 << 28,
  });
}

let files = 0;

export function writeRecording(name, script, limitBytes) {
  const path = join(scratch, `${name}-${++files}.fscope`);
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

export function writePage(recording, ...words) {
  const path = join(scratch, `page-${++files}.html`);
  const { status, stderr } = fiberscope(['view', recording, ...words, '-o', path]);
  if (status !== 0) throw new Error(`fiberscope view failed: ${stderr}`);
  return path;
}

export const browserName = process.env.VIEWER_BROWSER ?? 'chromium';

function findProgram(variable, ...names) {
  const folders = process.env.PATH.split(delimiter);
  const onPath = names.flatMap((name) => folders.map((folder) => join(folder, name)));
  const path = process.env[variable] ?? onPath.find(existsSync);
  if (!path) throw new Error(`${names[0]} is not on PATH, and ${variable} is not set`);
  return path;
}

export function launch() {
  if (browserName === 'firefox') {
    // This channel drives a stock Firefox, through WebDriver BiDi.
    return firefox.launch({
      channel: 'moz-firefox',
      executablePath: findProgram('FIREFOX', 'firefox', 'firefox-esr'),
      firefoxUserPrefs: {
        'fission.autostart': false,
        'dom.ipc.processPrelaunch.enabled': false,
        'browser.sessionhistory.max_total_viewers': 0,
      },
    });
  }
  return chromium.launch({
    executablePath: findProgram('CHROMIUM', 'chromium'),
    args: ['--disable-gpu', '--disable-quic'],
    ignoreDefaultArgs: ['--hide-scrollbars'],
  });
}
