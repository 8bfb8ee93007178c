# Reads a recording of scheduler.c or copied_frames.c, which are in tests/switches, and prints what
# is wrong with it. The emulator has no process_vm_readv, so a worker that walks its own stack for a
# late listener gets the leaf alone. Only parked stacks must be whole.
def through($name): select(any(.stack[]; . == $name));
def tasks(samples): [samples | .task] | unique | length;
def expect($what; $found; holds): if $found | holds then empty else "\($what): \($found)" end;

map(select(.kind == "sample"))
| map(through("crunch"), through("grind")) as $busy
| map(select(.state == "parked") | through("wait_at_gate")) as $waiting
| (("crunch", "grind") as $work
    | [$busy[] | through($work)]
    | expect("samples in \($work)"; length; . >= 10), expect("tasks in \($work)"; tasks(.[]); . == 1)),
  expect("busy tasks"; tasks($busy[]); . == 2),
  expect("samples after a switch that was not seen"; $busy | map(select(.unfollowed)) | length; . == 0),
  expect("parked tasks with all their frames";
    tasks($waiting[] | select(.end == "root") | through("task_main")); . == $parked),
  expect("depths that they wait at";
    $waiting | map(.stack | map(select(. == "descend")) | length) | unique | length; . == $parked)
