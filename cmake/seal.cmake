# Links INPUTS and the C++ library into one object, OUTPUT, in which only the API is global.
#
# A plain archive would give its host our operator new, and share inline functions with it, so that
# a block could be made on one heap and freed on the other.
function(run)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
  string(STRIP "${output}" output)
  set(output "${output}" PARENT_SCOPE)
endfunction()

run(${CXX} -print-file-name=libstdc++.a)
# A section that stayed in a group could be dropped for the host's copy.
run(${CXX} -r -nostdlib -fuse-ld=bfd -Wl,--force-group-allocation,--strip-debug,${WRAPS}
  ${INPUTS} ${output} -o ${OUTPUT}.whole)

# objcopy makes one of GCC's unique symbols local only once it is weak, and an older one cannot make
# it weak. The new name keeps it from the host then.
run(${NM} --portability ${OUTPUT}.whole)
string(REGEX MATCHALL "[^\n ]+ u " unique "${output}")
list(TRANSFORM unique REPLACE "(.+) u " "--redefine-sym=\\1=\\1.fiberscope")
run(${OBJCOPY} ${unique} --wildcard --weaken-symbol=*.fiberscope ${OUTPUT}.whole)
# Our constructors get a priority, so that they run before the host's as a shared library's would.
run(${OBJCOPY} --wildcard --keep-global-symbol=fiberscope_*
  --rename-section .init_array=.init_array.00100 ${OUTPUT}.whole ${OUTPUT})
file(REMOVE ${OUTPUT}.whole)
