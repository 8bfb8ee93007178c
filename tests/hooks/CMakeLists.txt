fiberscope_program(misuses misuses.c fiberscope::fiberscope)
fiberscope_program(misuses-linked misuses.c fiberscope::fiberscope fiberscope::check)
fiberscope_program(two-workers two_workers.c fiberscope::fiberscope Threads::Threads)

fiberscope_test(hooks
  SOURCES hooks_test.cpp
  PROGRAMS fiberscope_command example-round-robin example-server boost-profiled misuses
    misuses-linked two-workers)
