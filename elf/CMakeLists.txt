fiberscope_module(elf compression.cpp elf_file.cpp module_cache.cpp)
fiberscope_batch(fiberscope_elf)
target_link_libraries(fiberscope_elf
  PUBLIC PkgConfig::LIBDW fiberscope_recording fmt::fmt PRIVATE PkgConfig::UNPACKERS)
