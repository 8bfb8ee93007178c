# Small pieces that several folders need and that belong to none of them. Headers only.
add_library(fiberscope_base INTERFACE)
target_include_directories(fiberscope_base INTERFACE include)
