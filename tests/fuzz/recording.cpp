// A libFuzzer target for the reader. The input is read as a file, and as the payloads of chunks
// that have good checksums.
#include <cstdlib>

#include "recording/profile.hpp"

using namespace fiberscope;

namespace {

// What the reports rely on.
void check(const Profile& profile) {
  bool sound = profile.header.period_ns != 0;
  for (std::size_t id = 1; id < profile.nodes.size(); ++id) {
    sound = sound && static_cast<std::size_t>(profile.nodes[id].caller) < id;
  }
  std::uint64_t last_ns = 0;
  for (const Sample& sample : profile.samples) {
    const std::uint64_t time_ns = profile.time_ns(sample.cycles);
    sound = sound && static_cast<std::size_t>(sample.stack) < profile.nodes.size() &&
            sample.ticks != 0 && time_ns >= last_ns && !name_of(sample.state).empty();
    last_ns = time_ns;
  }
  for (const auto& entry : profile.symbols.frames) {
    for (const SourceFrame& frame : entry.second) {
      sound = sound && std::max(frame.function, frame.file) < profile.symbols.text_count();
    }
  }
  const Counts& counts = profile.counts;
  if (!sound || counts.attempted != counts.recorded + counts.all_dropped().count) std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  std::string framed = encode_header({.period_ns = 1000});
  append_chunk(framed, input.substr(0, size / 2));
  append_chunk(framed, input.substr(size / 2));
  append_chunk(framed, input);
  std::string bad_header = framed;
  bad_header[kHeaderBytes - 1] ^= 1;
  for (const std::string_view file : {std::string_view(framed), {bad_header}, input}) {
    try {
      check(read_profile(file));
    } catch (const UserError&) {
      continue;
    }
  }
  return 0;
}
