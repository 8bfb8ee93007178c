// Built twice, with functions of different names at the same addresses.
namespace {
thread_local volatile unsigned counter = 0;
}

extern "C" [[gnu::noinline]] void PLUGIN_FUNCTION(unsigned count) {
  for (unsigned i = 0; i < count; ++i) counter = counter + 1;
}

extern "C" void plugin_main(unsigned count) { PLUGIN_FUNCTION(count); }
