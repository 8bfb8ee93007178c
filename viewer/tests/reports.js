// What the command line says, for the page's figures to be compared with.
import assert from 'node:assert/strict';
import { fiberscope } from './harness.js';

export function printed(...words) {
  const { status, stdout, stderr } = fiberscope(words, { LANG: 'C.UTF-8' });
  assert.equal(status, 0, stderr);
  return stdout.replace(/(\d) us\b/g, '$1 µs');
}

export const json = (...words) => JSON.parse(printed(...words, '--json'));

/** The total of `report`, and of each of its groups by title, as it writes them. */
export function reported(recording, ...words) {
  const by = words.includes('--by') ? [] : ['--by', 'none'];
  const text = printed('report', recording, ...by, ...words);
  const amount = '([\\d.]+ (?:[nµm]?s|(?:[KMG]i)?B))';
  const groups = text.matchAll(new RegExp(`^(.*): ${amount}.* of all$`, 'gm'));
  return {
    total: new RegExp(`^(?:all|allocated|live at .*): ${amount}`, 'm').exec(text)?.[1],
    groups: Object.fromEntries(Array.from(groups, (found) => found.slice(1))),
  };
}

/** A time from JSON, to three digits, as a table of the page has it. */
export function cell(ns) {
  if (!ns) return '–';
  const [size, unit] = ns >= 1e9 ? [1e9, 's'] : ns >= 1e6 ? [1e6, 'ms'] : [1e3, 'µs'];
  return `${(ns / size).toPrecision(3)} ${unit}`;
}
