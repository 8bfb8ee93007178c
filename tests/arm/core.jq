# Prints what is wrong with `tasks --json` of a core of tests/outside/churn.c that crashed.
def tally(f): [.groups[] | select(.state == "parked") | select(f) | .count] | add // 0;
def expect($what; $seen; $right): select($seen != $right) | "\($what): \($seen), not \($right)";

expect("waiting"; tally(any(.stack[]; . == "wait_forever")); 60),
expect("parked, with the scheduler"; tally(true); 61),
expect("in doubt"; .in_doubt; 0),
expect("crashed in"; .crashed.stack[0]; "end_in_task")
