// One second of a small server, with figures that are easy to check by eye.
//
//   ms         0       300 310  400      500    600           800       1000
//   worker 0   #3 parse-------- #5 parse sleeping------------------------
//   worker 1   #4 evil drop sleeping----------- #3 operator<< sleeping---
//
// Between its two runs #3 is parked and then ready. #6 is pinned to worker 1 and always parked.
import { Script } from './script.js';

export const EVIL_TASK = '</script><img src=x onerror=alert(1)>';
export const EVIL_FUNCTION = '[</script><!--"&amp;\'${x}`é]';
export const SHIFT = 'operator<<(std::ostream&, Reply const&)';
export const PLUMBING = 'std::_Function_handler<void ()>::_M_invoke(std::_Any_data const&)';

export function server(options) {
  const script = new Script('server </title> --fast', options);
  script.worker(0, 'main');
  script.worker(1, '<b>io</b>');
  script.task(1, '', { pinned: 0, thread: true });
  script.task(2, '', { pinned: 1, thread: true });
  script.task(3, 'parser', { pointer: 0xffff800000001001n });
  script.task(4, EVIL_TASK);
  script.task(5, 'parser');
  script.task(6, 'idler', { pinned: 1 });

  const parse = script.stack('serve()', PLUMBING, 'handle(int)', 'parse(char const*)');
  const print = script.stack('serve()', 'reply()', SHIFT);
  const evil = script.stack('serve()', EVIL_FUNCTION);
  const reparse = script.stack('serve()', 'retry()', 'parse(char const*)');
  const receive = script.stack('serve()', 'receive()');
  const poll = script.stack('main', 'epoll_wait');
  const wait = script.wait('channel', 0xbeef);

  const samples = [
    { round: 0, ticks: 1000, weight: 5e6, task: 6, stack: receive, state: 'parked', wait },
    { round: 300, ticks: 10, worker: 1, drop: 'missed_tick' },
    { round: 310, ticks: 290, task: 2, worker: 1, stack: poll, state: 'sleeping' },
    { round: 400, ticks: 150, task: 3, stack: receive, state: 'parked', wait },
    { round: 500, ticks: 500, task: 1, worker: 0, stack: poll, state: 'sleeping' },
    { round: 550, ticks: 50, task: 3, stack: receive, state: 'ready' },
    { round: 800, ticks: 200, task: 2, worker: 1, stack: poll, state: 'sleeping' },
  ];
  const run = (task, worker, from, to, stack) => {
    for (let round = from; round < to; round++) samples.push({ round, task, worker, stack });
  };
  run(3, 0, 0, 400, parse);
  run(4, 1, 0, 300, evil);
  run(5, 0, 400, 500, reparse);
  run(3, 1, 600, 800, print);
  for (const sample of samples.sort((a, b) => a.round - b.round)) script.sample(sample);
  return script;
}
