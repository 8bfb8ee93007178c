// A made-up server: 1,000,000 samples of 100,000 tasks on 8 workers, over 60 s. Its trace has
// a few more slices than the 1,000,000 that a page holds.
import { Script } from '../../viewer/tests/script.js';

const SAMPLES = 1_000_000;
const TASKS = 100_000;
const WORKERS = 8;
const ROUNDS = 60_000;
const NAMES = 40;
const FUNCTIONS = 3000;
const STACKS = 20_000;
const LIVE_TASKS = 2000;
const TURNS = 304_000;

let seed = 1;
function random(below) {
  seed = (seed * 48271) % 2147483647;
  return seed % below;
}
// A few values are common and most are rare, as with real stacks and names.
const skewed = (below) => Math.floor(below * (random(1e6) / 1e6) ** 3);

function makeStacks(script) {
  const paths = [['task_main()']];
  while (paths.length < STACKS) {
    const path = paths[random(paths.length)].slice(0, 40);
    for (let more = 1 + random(4); more > 0; more--) {
      const id = skewed(FUNCTIONS);
      path.push(`server::Part${id % 97}<std::string>::step_${id}(int, Request const&)`);
    }
    paths.push(path);
  }
  return paths.map((path) => script.stack(...path));
}

// Each turn makes three slices: ready, running and parked.
function addTrace(script) {
  const step = Math.floor((ROUNDS * 1e6) / TURNS);
  for (let turn = 0; turn < TURNS; turn++) {
    const time = turn * step;
    const task = 1 + ((Math.floor((turn * TASKS) / TURNS) + random(LIVE_TASKS)) % TASKS);
    const worker = turn % WORKERS;
    const arrival = time + 1 + skewed(step);
    script.event('wake', time, { task, other: 1 + random(TASKS), worker });
    script.event('switch', arrival, { task, worker });
    script.event('switch', arrival + 1 + random(6 * step), { other: task, worker });
  }
}

export function bigRecording({ traced }) {
  const script = new Script('big-server', { trace: traced });
  for (let worker = 0; worker < WORKERS; worker++) script.worker(worker, `worker-${worker}`);
  for (let task = 1; task <= TASKS; task++) script.task(task, `handler-${skewed(NAMES)}`);
  const stacks = makeStacks(script);
  const wait = script.wait('channel', 0x1000);
  const waitsUntil = new Uint32Array(TASKS + 1);
  let written = 0;
  let newest = 0;
  for (let round = 0; round < ROUNDS; round++) {
    const born = Math.min(TASKS, LIVE_TASKS + Math.ceil(((round + 1) * TASKS) / ROUNDS));
    for (let worker = 0; written < ((round + 1) * SAMPLES) / ROUNDS; worker++, written++) {
      let task = newest < born ? ++newest : 0;
      while (!task || waitsUntil[task] > round) task = newest - random(LIVE_TASKS);
      const ticks = worker < WORKERS ? 1 : Math.min(ROUNDS - round, 1 + random(200));
      waitsUntil[task] = round + ticks;
      const sample = { round, ticks, task, stack: stacks[skewed(STACKS)] };
      if (worker < WORKERS) script.sample({ ...sample, worker });
      else
        script.sample({
          ...sample,
          ...(random(5) ? { state: 'parked', wait } : { state: 'ready' }),
        });
    }
  }
  if (traced) addTrace(script);
  return script;
}
