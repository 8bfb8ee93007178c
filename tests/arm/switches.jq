# Reads a recording of scheduler.c or copied_frames.c, which are in tests/switches, and prints what
# is wrong with it.
def through($pattern): select(any(.stack[]; test($pattern)));
def tasks(samples): [samples | .task] | unique | length;
def expect($what; $found; holds): if $found | holds then empty else "\($what): \($found)" end;

map(select(.kind == "sample") | through("^task_main"))
| map(select(.state == "running")) as $running
| map(select(.state == "parked") | through("^wait_at_gate")) as $waiting
| (("^(crunch|in_red)", "^(grind|in_green)") as $work
    | [$running[] | through($work)]
    | expect("running samples in \($work)"; length; . >= 20),
      expect("tasks in \($work)"; tasks(.[]); . == 1)),
  expect("busy tasks"; tasks($running[] | through("^take_turns")); . == 2),
  expect("samples after a switch that was not seen"; map(select(.unfollowed)) | length; . == 0),
  expect("parked tasks"; tasks($waiting[]); . == $parked),
  expect("depths that they wait at";
    $waiting | map(.stack | map(select(. == "descend")) | length) | unique | length; . == $parked),
  length as $all
  | expect("stacks that end early, of \($all)"; map(select(.end != "root") | .stack[0]); length * 50 <= $all)
