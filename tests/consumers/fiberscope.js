// Runs the command, and reads what its report says.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import path from 'node:path';

export function run(program, words, options = {}) {
  return execFileSync(program, words, {
    encoding: 'utf8',
    stdio: ['ignore', 'pipe', 'pipe'],
    maxBuffer: 1 << 28,
    timeout: 120_000,
    ...options,
  });
}

export const built = (name) => path.join(process.env.FIBERSCOPE_BUILD, 'bin', name);
export const fiberscope = (...words) => run(built('fiberscope'), words);

const NANOSECONDS = { ns: 1, us: 1e3, µs: 1e3, ms: 1e6, s: 1e9 };

export function nanoseconds(text) {
  const [, number, unit] = /([\d.]+) ?(ns|us|µs|ms|s)/.exec(text);
  return Number(number) * NANOSECONDS[unit];
}

export const bytes = (text) => parseFloat(text) * 1024 ** 'BKMG'.indexOf(/[BKMG]/.exec(text)[0]);

// Times in a report have three digits, and those in speedscope at least as many.
export function assertRoughly(actual, printed, what) {
  assert.ok(Math.abs(actual - printed) <= printed * 0.0101, `${what}: ${actual}, not ${printed}`);
}

// The total, and each function's own time, largest first.
export function report(files, flags = []) {
  const text = fiberscope('report', ...files, '--flat', '--by', 'none', ...flags);
  const [, total, table] = /^all: (.*)\n.*\n([^]*?)\n\n/m.exec(text);
  const rows = table
    .split('\n')
    .map((row) => /^ *\S+ +\S+ +([\d.]+ \w+) {2}(.+?)( {2}.*)?$/.exec(row));
  return {
    total: nanoseconds(total),
    own: new Map(rows.filter(Boolean).map(([, time, name]) => [name, nanoseconds(time)])),
  };
}

// The weight of every attempt, to the nanosecond.
export function exactTotal(files) {
  const lines = fiberscope('info', '--json', ...files)
    .trim()
    .split('\n');
  const samples = lines.map((line) => JSON.parse(line).samples);
  return sum(samples.map((each) => each.recorded_weight_ns + each.dropped_weight_ns));
}

export const sum = (numbers) => [...numbers].reduce((total, number) => total + number, 0);

export function add(map, key, amount) {
  map.set(key, (map.get(key) ?? 0) + amount);
}

// Names as a report prints them.
const printable = (name) =>
  name.replace(/\p{Cc}/gu, (c) => `\\x${c.charCodeAt(0).toString(16).padStart(2, '0')}`);

// `own` has each function's own time as a consumer sees it. In a tie, either may be the hottest.
export function assertAgrees(own, expected) {
  assertRoughly(sum(own.values()), expected.total, 'the total');
  const [name, time] = [...own].reduce((best, each) => (each[1] > best[1] ? each : best));
  assertRoughly(time, Math.max(...expected.own.values()), 'the time of the hottest function');
  assertRoughly(time, expected.own.get(printable(name)), `the time of ${name}`);
}
