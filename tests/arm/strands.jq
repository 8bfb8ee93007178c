# Reads a recording of strands.cpp, and prints what is wrong with it.
def through($name): select(any(.stack[]; contains($name)));
def count(samples): [samples] | length;
def tasks(samples): [samples | .task] | unique | length;
def expect($what; $found; holds): if $found | holds then empty else "\($what): \($found)" end;

map(select(.kind == "marker")) as $markers
| map(select(.kind == "alloc" and .size == 67108864)) as $blocks
| map(select(.kind == "sample"))
| [.[] | through("in_alpha")] as $alpha
| [.[] | through("in_beta")] as $beta
| [$alpha[] | select(.state == "running")] as $running
| expect("running samples"; $running | length; . >= 30),
  expect("tasks under in_alpha"; tasks($alpha[]); . == 1),
  expect("workers that ran it"; [$running[].worker] | unique; . == [0, 1]),
  expect("samples through the signal handler"; count($running[] | through("in_gamma")); . >= 5),
  expect("samples through the C library"; count($running[] | through("varied_work")); . >= 5),
  expect("samples under the wrong task";
    count($alpha[] | select(.task_ptr % 4096 < 2048)) + count($beta[] | select(.task_ptr % 4096 >= 2048));
    . == 0),
  ({markers: $markers, allocations: $blocks} | to_entries[]
    | expect("workers of the \(.key) that are whole";
      [.value[] | select(.task == $alpha[0].task and .end == "root" and .zones == ["notes"]
        and (.stack[0] | contains("leave_notes"))) | through("in_alpha").worker];
      . == [1, 0])),
  expect("parked tasks with all their frames";
    tasks($beta[] | select(.state == "parked" and .end == "root"
      and count(.stack[] | select(startswith("workload::descend"))) == 10));
    . == $parked),
  (# Of a thread that waits inside the emulator, the kernel tells an address in the emulator's code.
  map(select(.task != 0 or .end != "unknown_code" or (.stack | length) != 1))
  | length as $all
  | expect("stacks that end early, of \($all)"; map(select(.end != "root") | .stack[0]); length * 50 <= $all))
