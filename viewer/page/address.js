// The state as the part of an address after its `#`, and back. Only what differs from the opening
// view is written. The last field names the recording, so that a link which was cut short, or made
// for another recording, is never taken for some other view.
import { memo } from '#memo';
import { INITIAL } from '#store';
import {
  dimensions,
  extent,
  facts,
  functions,
  groups,
  markers,
  samples,
  slices,
  tags,
  tasks,
  workers,
} from '#data/recording';
import { canSort } from '#details/sorted_table';
import { fitted } from '#timeline/view';

/** @typedef {import('#store').State} State */

/**
 * @template Value
 * @typedef {object} Codec
 * @property {(value: Value) => string[]} write The field is repeated for each text.
 * @property {(texts: string[]) => Value | undefined} read Undefined if they make no sense.
 */

/** @param {string} text Gives its FNV-1a hash, in a few letters. */
function digest(text) {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return (hash >>> 0).toString(36);
}

// Some fields are row numbers, which the command's filters change. Hence the counts of rows.
const RECORDING = digest(
  [facts.pid, facts.firstCycles, facts.duration, samples.rows, slices.rows, markers.rows].join(),
);

/**
 * @template Value
 * @param {(value: Value) => string} write
 * @param {(text: string) => Value | undefined} read
 * @returns {Codec<Value>}
 */
const single = (write, read) => ({
  write: (value) => [write(value)],
  read: (texts) => (texts.length === 1 ? read(texts[0]) : undefined),
});

/**
 * A row of a table, by a text that no other row has.
 * @param {number} rows
 * @param {(row: number) => string | number} nameOf
 * @returns {Codec<number>}
 */
const rowOf = (rows, nameOf = (row) => row) =>
  single(
    (row) => String(nameOf(row)),
    (text) => {
      for (let row = 0; row < rows; row++) if (String(nameOf(row)) === text) return row;
      return undefined;
    },
  );

/**
 * @param {Codec<number>} member
 * @returns {Codec<ReadonlySet<number>>}
 */
const setOf = (member) => ({
  write: (rows) => [...rows].flatMap(member.write),
  read(texts) {
    const rows = texts.map((text) => member.read([text]));
    return rows.every((row) => row !== undefined) ? new Set(rows) : undefined;
  },
});

/**
 * The value of one of a choice's buttons. Those that the recording has no use for are gone.
 * @template {keyof State} Key
 * @param {Key} choice
 * @returns {Codec<State[Key]>}
 */
const buttonOf = (choice) =>
  single(String, (text) => {
    const buttons = document.querySelectorAll(`[data-choice=${choice}] button`);
    const found = [...buttons].some((button) => button.getAttribute('value') === text);
    return found ? /** @type {State[Key]} */ (text) : undefined;
  });

/**
 * @param {string} word Stands for `value`. The other value is the usual one, and has no word.
 * @param {boolean} value
 * @returns {Codec<boolean>}
 */
const flag = (word, value) => ({
  write: () => [word],
  read: ([text]) => (text === word ? value : undefined),
});

/** @param {import('#data/recording').Range | null} range */
const writeRange = (range) => (range ? `${Math.round(range.from)}-${Math.round(range.to)}` : '');

/** @param {string} text */
function readRange(text) {
  const [from, to] = /^(\d{1,16})-(\d{1,16})$/.exec(text)?.slice(1).map(Number) ?? [];
  return from < to && from < extent.to && to > extent.from ? { from, to } : undefined;
}

// A function's name can be thousands of characters long, and a stack as many frames.
/** @param {number} func */
const functionKey = (func) => digest(`${Number(func < functions.rows)}${functions.name[func]}`);
const functionsByKey = memo(
  () => new Map(functions.name.map((_, func) => [functionKey(func), func])),
);

/** @type {Codec<readonly number[]>} */
const PATH = single(
  (path) => path.map(functionKey).join('.'),
  (text) => {
    const path = text.split('.').map((key) => functionsByKey().get(key));
    return path.every((func) => func !== undefined) ? path : undefined;
  },
);

/** @type {Codec<State['theme']>} */
const THEME = {
  write: (theme) => [theme],
  read: ([text]) => (text === 'light' || text === 'dark' ? text : undefined),
};

/** @type {Codec<State['sorts']>} */
const SORTS = {
  write: (sorts) => Array.from(sorts, ([table, order]) => `${table}.${order}`),
  read(texts) {
    const pairs = texts.map((text) => /** @type {[string, string]} */ (text.split('.', 2)));
    return pairs.every(([table, order = '']) => canSort(table, order)) ? new Map(pairs) : undefined;
  },
};

/** @type {{[Key in keyof State]: [name: string, codec: Codec<State[Key]>]}} */
const FIELDS = {
  tab: ['tab', buttonOf('tab')],
  measure: ['measure', buttonOf('measure')],
  source: ['figures', buttonOf('source')],
  sorts: ['sort', SORTS],
  range: [
    'range',
    single(writeRange, (text) => /** @type {State['range'] | undefined} */ (readRange(text))),
  ],
  view: [
    'zoom',
    single(writeRange, (text) => {
      const range = readRange(text);
      return range && fitted(range.from, range.to);
    }),
  ],
  workers: ['worker', setOf(rowOf(workers.rows, (worker) => workers.id[worker]))],
  group: ['name', rowOf(groups.rows, (group) => groups.name[group])],
  task: ['task', rowOf(tasks.rows, (task) => tasks.id[task])],
  tags: ['tag', setOf(rowOf(tags.rows, (tag) => `${tags.dimension[tag]}.${tags.name[tag]}`))],
  search: ['search', single(String, (text) => text.replace(/[\r\n]/g, '').trim())],
  focus: ['frame', PATH],
  func: ['function', single(functionKey, (text) => functionsByKey().get(text))],
  sample: ['sample', rowOf(samples.rows)],
  slice: ['slice', rowOf(slices.rows)],
  findings: ['findings', flag('closed', false)],
  marker: ['marker', rowOf(markers.rows)],
  by: ['by', rowOf(dimensions.rows, (dimension) => dimensions.name[dimension])],
  allFrames: ['frames', flag('all', true)],
  lanes: ['lanes', buttonOf('lanes')],
  colour: ['colour', buttonOf('colour')],
  order: ['order', buttonOf('order')],
  theme: ['theme', THEME],
};

const ENTRIES = /** @type {[keyof State, [string, Codec<unknown>]][]} */ (Object.entries(FIELDS));

/** @param {Readonly<State>} state */
export function addressOf(state) {
  const fields = new URLSearchParams();
  for (const [key, [name, { write }]] of ENTRIES) {
    if (state[key] === INITIAL[key]) continue;
    for (const text of write(state[key])) if (text) fields.append(name, text);
  }
  if (fields.size) fields.append('of', RECORDING);
  return String(fields);
}

/**
 * All or nothing: half of a link's filters would be a view that nobody meant.
 * @param {string} address
 * @returns {{state: Readonly<State>, fault: string}} With a fault, the opening view.
 */
export function stateAt(address) {
  const fields = new URLSearchParams(address);
  const refuse = (/** @type {string} */ fault) => ({ state: INITIAL, fault });
  if (fields.size && fields.get('of') !== RECORDING) {
    return refuse('it was cut short, or made for another recording');
  }
  fields.delete('of');
  const state = { ...INITIAL };
  for (const [key, [name, { read }]] of ENTRIES) {
    if (!fields.has(name)) continue;
    const value = read(fields.getAll(name));
    if (value === undefined) return refuse(`its “${name}” is not in this recording`);
    Object.assign(state, { [key]: value });
    fields.delete(name);
  }
  return fields.size ? refuse('it has a field that this page does not know') : { state, fault: '' };
}
