// The recording's rows in words.
import { count, duration } from '#numbers';
import {
  NO_TASK,
  RUNNING,
  STATES,
  UNKNOWN,
  clock,
  drops,
  facts,
  files,
  functions,
  groups,
  markerKinds,
  markers,
  places,
  samples,
  slices,
  treeOf,
  tasks,
  waits,
  workers,
} from '#data/recording';
import { firstAtLeast } from '#data/order';

/** @param {number} task */
export const taskName = (task) => groups.name[tasks.group[task]];

/** @param {number} task */
export const taskNumber = (task) =>
  task === NO_TASK || facts.tasksMerged ? '' : `#${tasks.id[task]}`;

/** @param {number} task */
export const taskPointer = (task) => (facts.tasksMerged ? '' : tasks.pointer[task]);

/** @param {number} task */
export const taskLabel = (task) => `${taskName(task)} ${taskNumber(task)}`.trimEnd();

/** @param {number} worker */
export const workerLabel = (worker) => `worker ${workers.id[worker]}`;

/** @param {number} sample */
export function stateLabel(sample) {
  if (samples.drop[sample]) return `dropped: ${drops.name[dropOf(sample)]}`;
  if (samples.blocked[sample])
    return `blocked in ${functionAt(placesOf(samples.stack[sample], false)[0])}`;
  const wait = samples.wait[sample];
  return STATES[samples.state[sample]] + (wait < 0 ? '' : ` on ${waits.reason[wait]}`);
}

/** @param {number} slice */
export function sliceState(slice) {
  if (slices.state[slice] === UNKNOWN)
    return slices.task[slice] === NO_TASK ? 'events lost' : 'unknown';
  if (slices.state[slice] === RUNNING && tasks.thread[slices.task[slice]]) return 'own stack';
  const wait = slices.wait[slice];
  return STATES[slices.state[slice]] + (wait < 0 ? '' : ` on ${waits.reason[wait]}`);
}

/**
 * @param {number} row
 * @param {{reason: string[], object: string[]}} table
 */
export const waitLabel = (row, table = waits) => `${table.reason[row]} ${table.object[row]}`.trim();

/** @param {number} marker */
export const markerName = (marker) => markerKinds.name[markers.kind[marker]];

/** @param {number} marker */
export const payloadOf = (marker) =>
  Array.from(markers.payload[marker].matchAll(/([^\t]*)\t([^\t]*)\t/g), (found) => found.slice(1));

/** @param {number} marker */
export const payloadLabel = (marker) =>
  markers.payload[marker].replace(/\t([^\t]*)\t/g, '=$1 ').trimEnd();

/**
 * Leaf first.
 * @param {number} stack
 * @param {boolean} allFrames
 */
export function placesOf(stack, allFrames) {
  const { caller, place, leaf } = treeOf(allFrames);
  const found = [];
  for (let node = leaf[stack]; node !== 0; node = caller[node]) found.push(place[node]);
  return found;
}

/** @param {number} place */
export const functionAt = (place) => functions.label[places.func[place]];

/** @param {number} place Gives "server.cpp:12", or as much of that as is known. */
export function lineLabel(place) {
  const path = files.path[places.file[place]];
  const line = path && places.line[place] ? `:${places.line[place]}` : '';
  return path.slice(path.lastIndexOf('/') + 1) + line;
}

/** @param {number} time A sum of samples' weights. Of a moment, it counts tasks. */
export const timeLabel = (time) => (facts.isMoment ? count(time / facts.period) : duration(time));

/** @param {number} sample */
export const dropOf = (sample) => drops.code.indexOf(samples.drop[sample]);

/** @param {number} sample */
export const cyclesOf = (sample) => BigInt(facts.firstCycles) + BigInt(samples.cycles[sample]);

/**
 * When the stack was taken, which is somewhere in the sample's first round.
 * @param {number} sample
 */
export function timeOf(sample) {
  const cycles = samples.cycles[sample];
  const after = firstAtLeast(clock.cycles, cycles);
  if (after === 0 || after === clock.rows) return samples.start[sample];
  const before = after - 1;
  const part = (cycles - clock.cycles[before]) / (clock.cycles[after] - clock.cycles[before]);
  return clock.time[before] + part * (clock.time[after] - clock.time[before]);
}
