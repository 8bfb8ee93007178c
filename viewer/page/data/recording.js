// The recording, as page_data.cpp wrote it: an array for each column. Everywhere in the page a
// sample, task, worker, group, stack or function is a row number in its table.
import { byId } from '#dom';
import { Table } from '#data/columns';

/** @typedef {{from: number, to: number}} Range Nanoseconds; `to` is not included. */

/**
 * @typedef {object} Facts
 * @property {number} pid
 * @property {number} period
 * @property {number} duration
 * @property {number} from The time range that the command was asked for.
 * @property {number} to
 * @property {number} achievedHz
 * @property {number} recordings How many were read as one. The windows of a run count once.
 * @property {boolean} allTasks Of every one of them.
 * @property {boolean} parkedUnlisted
 * @property {boolean} isMoment Then each sample is one task, and weighs one period.
 * @property {boolean} hasSource Whether the command was asked to include it.
 * @property {boolean} filtered
 * @property {boolean} hasCycles
 * @property {string} firstCycles What the columns of cycles count from.
 * @property {number} mostSamples
 * @property {number} slot Within which samples were merged, or zero.
 * @property {boolean} tasksMerged
 * @property {boolean} traced Whether the recording has a trace, which the page may still lack.
 * @property {boolean} hasWakes
 * @property {number} lostEvents
 * @property {number} mostSlices
 * @property {number} shortestSlice If not zero, slices shorter than this were left out.
 * @property {number} stallThreshold
 * @property {number} allMarkers Including those that were left out.
 * @property {boolean} countersThinned
 * @property {number} mostLabelValues Of a key that is kept when tasks are merged.
 * @property {number} runningTime Of all tasks, as the findings count it.
 * @property {number} runningKinds Including those that the table of this name leaves out.
 * @property {number} waitingPlaces Likewise.
 * @property {number} span A waiting time divided by this is a number of tasks at a time.
 * @property {number} skipped How much of the run came before.
 */

const source = byId('data');
/** @type {{facts: Facts, tables: Record<string, import('#data/columns').EncodedTable>}} */
const data = JSON.parse(source.textContent ?? '');
source.remove();

/**
 * @template Columns
 * @param {string} name
 * @param {(table: Table) => Columns} decode
 */
function read(name, decode) {
  const table = new Table(data.tables[name]);
  delete data.tables[name];
  return { rows: table.rows, ...decode(table) };
}

// In the order of TaskState.
export const STATES = ['running', 'sleeping', 'ready', 'parked', 'new'];
export const RUNNING = 0;
export const READY = 2;
export const PARKED = 3;
/** Only a slice can be in this state. */
export const UNKNOWN = STATES.length;
export const NO_TASK = 0;

export const facts = data.facts;
export const command = read('command', (table) => ({ text: table.texts('text') })).text;
export const warnings = read('warnings', (table) => ({ text: table.texts('text') })).text;

/** Those that the command was given. */
export const filters = read('filters', (table) => ({ text: table.texts('text') })).text;

/** The reasons. `unplaced` counts the drops that have no row among the samples. */
export const drops = read('drops', (table) => ({
  code: table.bytes('code'),
  name: table.texts('name'),
  cause: table.texts('cause'),
  remedy: table.texts('remedy'),
  unplaced: table.numbers('unplaced'),
}));

export const waits = read('waits', (table) => ({
  reason: table.texts('reason'),
  object: table.texts('object'),
  holder: table.indexes('holder'),
}));

export const clock = read('clock', (table) => ({
  cycles: table.numbers('cycles'),
  time: table.numbers('time'),
}));

export const workers = read('workers', (table) => ({
  id: table.numbers('id'),
  tid: table.numbers('tid'),
  outsider: table.bytes('outsider'),
  name: table.texts('name'),
}));

export const tasks = read('tasks', (table) => ({
  id: table.numbers('id'),
  group: table.indexes('group'),
  thread: table.bytes('thread'),
  pinned: table.indexes('pinned'),
  pointer: table.texts('pointer'),
  parent: table.indexes('parent'),
  spawnStack: table.indexes('spawnStack'),
}));

/** Tasks that share a name. */
export const groups = read('groups', (table) => ({
  name: table.texts('name'),
  stackUsed: table.numbers('stackUsed'),
  stackSize: table.numbers('stackSize'),
}));

/** @param {Int32Array} counts Each is given the sum of those before it, and their total follows. */
function offsets(counts) {
  const first = new Uint32Array(counts.length + 1);
  counts.forEach((count, row) => (first[row + 1] = first[row] + count));
  return first;
}

/** See tags.js. */
export const dimensions = read('dimensions', (table) => ({
  name: table.texts('name'),
  none: table.indexes('none'),
}));
export const tags = read('tags', (table) => ({
  dimension: table.indexes('dimension'),
  name: table.texts('name'),
}));
export const contexts = read('contexts', (table) => ({
  first: offsets(table.indexes('tags')),
  tag: read('tagged', (tagged) => ({ tag: tagged.indexes('tag') })).tag,
}));

/** After its rows come the tags, which a grouped tree has for its roots. */
export const functions = read('functions', (table) => ({
  name: table.texts('name').concat(tags.name),
  label: table.texts('label').concat(tags.name),
}));

/** Row 0 stands for no file. A `newer` one changed after the recording began. */
export const files = read('files', (table) => ({
  path: table.texts('path'),
  newer: table.bytes('newer'),
}));

/** By file, then by line. Only those near a place are here. */
export const sourceLines = read('sourceLines', (table) => ({
  file: table.indexes('file'),
  line: table.indexes('line'),
  text: table.texts('text'),
}));

/** A place is a line of a function. Line 0 is one that is not known. */
export const places = read('places', (table) => ({
  func: table.indexes('function'),
  file: table.indexes('file'),
  line: table.indexes('line'),
}));

export const stacks = read('stacks', (table) => ({
  folded: table.indexes('folded'),
  whole: table.indexes('whole'),
}));

/**
 * Node 0 is the root, and a caller comes before its callees. A node is a place, so one function can
 * be several of a caller's nodes. `leaf` is by stack.
 * @param {'folded' | 'whole'} name
 */
const readTree = (name) =>
  read(name, (table) => {
    const place = table.indexes('place');
    const func = place.map((row) => places.func[row]);
    return { caller: table.indexes('caller'), place, func, leaf: stacks[name] };
  });
const folded = readTree('folded');
const whole = readTree('whole');

/** @typedef {typeof whole} Tree */
/** @param {boolean} allFrames */
export const treeOf = (allFrames) => (allFrames ? whole : folded);

/** By start, then in cycle-clock order. See Span in spans.hpp. */
export const samples = read('samples', (table) => {
  const start = table.numbers('start');
  const end = table.numbers('length');
  const weight = table.numbers('excess');
  const attempts = table.numbers('attempts');
  const drop = table.bytes('drop');
  const recorded = new Uint32Array(table.rows);
  for (let row = 0; row < start.length; row++) {
    recorded[row] = drop[row] ? 0 : attempts[row];
    weight[row] += end[row];
    end[row] += start[row];
  }
  return {
    start,
    end,
    weight,
    attempts,
    recorded,
    cycles: table.numbers('cycles'),
    task: table.indexes('task'),
    worker: table.indexes('worker'),
    wait: table.indexes('wait'),
    stack: table.indexes('stack'),
    context: table.indexes('context'),
    state: table.bytes('state'),
    drop,
    blocked: table.bytes('blocked'),
    open: table.bytes('open'),
  };
});

/** Of a moment: its tasks that have the same state and stack. Each is a run of samples. */
export const stackGroups = read('moment', (table) => ({
  first: offsets(table.indexes('samples')),
  longestWait: table.numbers('longestWait'),
  inDoubt: table.bytes('inDoubt'),
  crashed: table.bytes('crashed'),
}));

/** @param {Table} table */
function stretches(table) {
  const start = table.numbers('start');
  const end = table.numbers('length');
  for (let row = 0; row < end.length; row++) end[row] += start[row];
  return { start, end, task: table.indexes('task'), worker: table.indexes('worker') };
}

/** The trace, by start. See Slices in slices.hpp. */
export const slices = read('slices', (table) => ({
  ...stretches(table),
  state: table.bytes('state'),
  delay: table.bytes('delay'),
  wait: table.indexes('wait'),
  waker: table.indexes('waker'),
}));
export const hasTrace = slices.rows > 0;

/** What the slices that were left out add up to, for each task and state. */
export const omitted = read('omitted', (table) => ({
  task: table.indexes('task'),
  state: table.bytes('state'),
  delays: table.numbers('delays'),
  time: table.numbers('time'),
}));

/** By start. */
export const stalls = read('stalls', (table) => ({
  ...stretches(table),
  stack: table.indexes('stack'),
  context: table.indexes('context'),
  cause: table.texts('cause'),
}));

/** The tasks of each cycle are neighbours, and each waits for the next. */
export const deadlocked = read('deadlocked', (table) => ({
  cycle: table.indexes('cycle'),
  task: table.indexes('task'),
  reason: table.texts('reason'),
  object: table.texts('object'),
  stack: table.indexes('stack'),
  since: table.numbers('since'),
}));

/** See Finding in analysis/findings.hpp. */
export const findings = read('findings', (table) => ({
  kind: table.bytes('kind'),
  title: table.texts('title'),
  details: table.texts('details'),
  task: table.indexes('task'),
  from: table.numbers('from'),
  to: table.numbers('to'),
}));

/** @param {Table} table See Activity there. */
const activities = (table) => ({
  task: table.indexes('task'),
  state: table.texts('state'),
  place: table.texts('place'),
  time: table.numbers('time'),
  kindTime: table.numbers('kindTime'),
});
export const runningKinds = read('runningKinds', activities);
export const waitingPlaces = read('waitingPlaces', activities);

/** @param {Table} table */
const occasions = (table) => ({
  start: table.numbers('start'),
  task: table.indexes('task'),
  worker: table.indexes('worker'),
  stack: table.indexes('stack'),
  context: table.indexes('context'),
});

/** Markers that share a name. */
export const markerKinds = read('markerKinds', (table) => ({
  name: table.texts('name'),
  count: table.numbers('count'),
}));

/** By start, which is negative before a window. An instant lasts a nanosecond. */
export const markers = read('markers', (table) => {
  const common = occasions(table);
  return {
    ...common,
    end: table.numbers('length').map((length, row) => common.start[row] + Math.max(1, length)),
    interval: table.bytes('interval'),
    kind: table.indexes('kind'),
    endWorker: table.indexes('endWorker'),
    walked: table.bytes('walked'),
    payload: table.texts('payload'),
  };
});

/** By start. An earlier one was made before its window. */
export const allocations = read('allocations', (table) => ({
  ...occasions(table),
  weight: table.numbers('weight'),
  earlier: table.bytes('earlier'),
  everLive: table.bytes('everLive'),
}));

/** By time. */
export const frees = read('frees', (table) => ({
  time: table.numbers('time'),
  allocation: table.indexes('allocation'),
}));

export const counters = read('counters', (table) => {
  const first = offsets(table.indexes('values'));
  const all = read('values', (values) => ({
    time: values.numbers('time'),
    value: values.reals('value'),
  }));
  const series = Array.from(table.numbers('end'), (end, row) => ({
    time: all.time.subarray(first[row], first[row + 1]),
    value: all.value.subarray(first[row], first[row + 1]),
    end,
  }));
  return { name: table.texts('name'), series };
});

/** By start. */
export const pauses = read('pauses', (table) => ({
  start: table.numbers('start'),
  end: table.numbers('end'),
}));

function findExtent() {
  const from = Math.floor(facts.from / facts.period) * facts.period;
  let to = Math.max(from + facts.period, facts.to);
  for (let row = 0; row < samples.rows; row++) to = Math.max(to, samples.end[row]);
  for (let row = 0; row < slices.rows; row++) to = Math.max(to, slices.end[row]);
  return { from, to };
}

/** @type {Range} */
export const extent = findExtent();
