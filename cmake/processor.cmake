# Names the source files that hold the code for one processor.
set(FIBERSCOPE_PROCESSOR x86_64)
