def tally(key): group_by(key) | map({(.[0] | key): length}) | add;
.[4:] as $lines | ($lines | map(select(.kind == "sample"))) as $samples | {
  info: .[0] | {format_version, duration_ns, finished, unreadable_bytes, tasks_made, tasks_sampled,
    samples: .samples | {attempted, recorded, recorded_weight_ns}, events: .events | {recorded, lost},
    workers: [.workers[] | "\(.id) \(.tid) \(.name)"]},
  stall: .[1].stalls[0] | {task_name, worker, duration_ns, cause, caller: .stack[2]},
  tasks: [.[2].groups[] | "\(.count) \(.state), \(.stack | length) frames"] | sort,
  spawn_stacks: [.[2] | .. | .spawn_stack? // empty | length] | sort,
  delays: [.[3].names[] | {(.name): .delays}] | add,
  spans: $lines | map(select(.kind == "span")) | tally(.state),
  samples: $samples | tally("\(.task_name) \(.state)"),
  markers: $lines | map(select(.kind == "marker" or .kind == "counter")) | tally(.name),
  allocated_bytes: $lines | map(select(.kind == "alloc") | .weight_bytes) | add,
  frames: $samples | map(.stack | length) | add
} + if $lines | any(.kind == "marker") then {
  contexts: $samples | map(select(.labels != {})) | tally("\(.phase) \(.zones) \(.labels) \(.stack)"),
  last_payload: $lines | map(select(.kind == "marker" and .fields != {})) | last | .fields,
  frees: $lines | map(select(.kind == "free")) | length
} else {} end
