fiberscope_module(elf elf_file.cpp)
target_link_libraries(fiberscope_elf PUBLIC PkgConfig::LIBDW fiberscope_recording fmt::fmt)
