// Describes a recording to viewer_fixture, which writes it with the real Writer. A round is 1 ms.

const STATES = ['running', 'sleeping', 'ready', 'parked', 'new'];
const DROPS = { mid_switch: 2, missed_tick: 8 };
const EVENTS = ['switch', 'wake', 'create', 'end', 'gap'];

const quoted = (text) => `"${text.replace(/["\\]/g, '\\$&')}"`;

export class Script {
  lines = [];
  #frames = new Map();
  #waits = 0;

  constructor(command, { allTasks = true, trace = false } = {}) {
    this.lines.push(`run ${quoted(command)} ${Number(allTasks)} ${Number(trace)}`);
  }

  worker(id, name) {
    this.lines.push(`worker ${id} ${quoted(name)}`);
  }

  task(
    id,
    name,
    { pointer = 0x7f0000000000 + id * 4096, pinned = -1, thread = false, ...origin } = {},
  ) {
    const { parent = 0, spawnStack = 0 } = origin;
    this.lines.push(
      `task ${id} ${pointer} ${quoted(name)} ${pinned} ${Number(thread)} ${parent} ${spawnStack}`,
    );
  }

  /** Lowers the rate that the recording says it achieved. */
  missTicks(count) {
    this.lines.push(`missed ${count}`);
  }

  stackUse(task, used, size) {
    this.lines.push(`use ${task} ${used} ${size}`);
  }

  /** Of the trace. Times are nanoseconds, and a gap says how many events it `lost`. */
  event(kind, time, { task = 0, other = 0, worker = 0, wait = 0, lost = 0, times = 1, every = 0 }) {
    const rest = `${EVENTS.indexOf(kind)} ${lost} ${times} ${every}`;
    this.lines.push(`event ${time} ${task} ${other} ${worker} ${wait} ${rest}`);
  }

  /** Intervals of 1 ns, and four values of a counter with each. For `oddOne` they reach 500. */
  marks(name, { times, every, oddOne = 0 }) {
    this.lines.push(`marks ${quoted(name)} ${times} ${every} ${oddOne}`);
  }

  /** Times are nanoseconds. Without `freed` it is live to the end. */
  allocation(time, { task, worker = 0, stack, bytes, freed = 0 }) {
    this.lines.push(`allocation ${time} ${task} ${worker} ${stack} ${bytes} ${freed}`);
  }

  wait(reason, object, holder = 0) {
    this.lines.push(`wait ${quoted(reason)} ${object} ${holder}`);
    return ++this.#waits;
  }

  /** Root first. */
  stack(...functions) {
    let caller = 0;
    for (const name of functions) {
      const key = `${caller} ${quoted(name)}`;
      if (!this.#frames.has(key)) {
        this.#frames.set(key, this.#frames.size + 1);
        this.lines.push(`frame ${key}`);
      }
      caller = this.#frames.get(key);
    }
    return caller;
  }

  /**
   * A wait is written as an open sample, as the sampler writes it, unless `open` is false. The
   * sample is written `times` times, `every` rounds apart. If `labelled`, it has a tenant and an id
   * of its own.
   */
  sample({ round, ticks = 1, weight = 0, task = 0, stack = 0, worker = -1, wait = 0, ...rest }) {
    const {
      state = 'running',
      drop,
      open = state !== 'running' && !drop,
      sameTurn = false,
      labelled = false,
      times = 1,
      every = 1,
    } = rest;
    const codes = `${STATES.indexOf(state)} ${DROPS[drop] ?? 0} ${Number(open)} ${Number(sameTurn)}`;
    this.lines.push(
      `sample ${round} ${ticks} ${weight} ${task} ${stack} ${worker} ${wait} ${codes} ${times} ${every} ${Number(labelled)}`,
    );
  }
}
