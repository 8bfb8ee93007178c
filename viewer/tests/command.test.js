// Where `fiberscope view` writes, what it refuses to overwrite, and when it opens a browser.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { copyFileSync, existsSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { test } from 'node:test';
import { fiberscope, scratch, writeRecording } from './harness.js';
import { server } from './server.js';

const recording = writeRecording('server', server());
const bytes = readFileSync(recording);
const inScratch = (name) => join(scratch, name);
const isPage = (text) => /^<!doctype html>.*<\/html>\n$/s.test(text);

function copy(name) {
  copyFileSync(recording, inScratch(name));
  return name;
}

function assertRefused(words, message) {
  const { status, stderr } = fiberscope(['view', ...words]);
  assert.notEqual(status, 0);
  assert.match(stderr, message);
}

test('the page goes beside the recording, and replaces an earlier page', () => {
  const cases = [
    ['a.fscope', 'a.html'],
    ['a.fscope', 'a.html'],
    ['a.fscope.17', 'a.fscope.17.html'],
  ];
  for (const [name, page] of cases) {
    const { status, stdout, stderr } = fiberscope(['view', copy(name)]);
    assert.deepEqual([status, stdout], [0, '']);
    assert.ok(stderr.startsWith(`fiberscope: wrote ${page} (`), stderr);
    assert.ok(isPage(readFileSync(inScratch(page), 'utf8')));
  }
});

test('-o - writes the page to standard output', () => {
  const { stdout, stderr } = fiberscope(['view', recording, '-o', '-']);
  assert.ok(isPage(stdout));
  assert.equal(stderr, '');
});

test('no recording is overwritten', () => {
  symlinkSync(recording, inScratch('link.html'));
  assertRefused([recording, '-o', 'link.html'], /is a recording/);
  assertRefused([recording, '-o', copy('other.fscope')], /is a recording/);
  assert.deepEqual(readFileSync(recording), bytes);
  assert.deepEqual(readFileSync(inScratch('other.fscope')), bytes);
});

test('somebody else’s page is replaced only if it is named', () => {
  writeFileSync(inScratch('index.html'), 'mine');
  assertRefused([copy('index.fscope')], /index.html exists.*-o/);
  assert.equal(readFileSync(inScratch('index.html'), 'utf8'), 'mine');
  assert.equal(fiberscope(['view', 'index.fscope', '-o', 'index.html']).status, 0);
});

test('bad input and a bad output path are errors that leave no page', () => {
  writeFileSync(inScratch('junk.fscope'), 'junk'.repeat(100));
  assertRefused(['junk.fscope'], /junk.fscope/);
  assert.ok(!existsSync(inScratch('junk.html')));
  assertRefused([recording, '-o', 'missing/page.html'], /cannot write missing\/page.html/);
});

test('the page is opened with xdg-open where there is a display', { timeout: 20_000 }, async () => {
  execFileSync('mkfifo', [inScratch('opened')]);
  writeFileSync(inScratch('xdg-open'), '#!/bin/sh\necho "$1" >opened\n', { mode: 0o755 });
  const { stderr } = fiberscope(['view', recording, '-o', './-a b.html'], {
    PATH: scratch,
    DISPLAY: ':0',
  });
  assert.doesNotMatch(stderr, /cannot start/);
  assert.equal(await readFile(inScratch('opened'), 'utf8'), `${scratch}/./-a b.html\n`);
});

test('a browser is tried only if one is wanted, and its absence is no failure', () => {
  const tried = (words, env) => {
    const { status, stderr } = fiberscope(['view', recording, ...words], {
      PATH: '/nowhere',
      ...env,
    });
    assert.equal(status, 0);
    return /cannot start (\S+):/.exec(stderr)?.[1];
  };
  assert.equal(tried([], { BROWSER: 'my-browser' }), 'my-browser');
  assert.equal(tried([], { WAYLAND_DISPLAY: 'wayland-0' }), 'xdg-open');
  assert.equal(tried(['--no-open'], { BROWSER: 'my-browser' }), undefined);
  assert.equal(tried([], {}), undefined);
});
