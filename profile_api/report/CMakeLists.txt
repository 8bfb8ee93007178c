# The part of the report library that needs the sampler.
target_sources(fiberscope_report PRIVATE on_signal.cpp)
target_link_libraries(fiberscope_report PRIVATE fiberscope $<BUILD_INTERFACE:fiberscope_control>)
