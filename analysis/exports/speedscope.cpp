#include "frame_tree.hpp"
#include "tracks.hpp"

namespace fiberscope {
namespace {

// speedscope copies the frame table for each profile.
constexpr std::size_t kMostProfiles = 32;

// Equal stacks in a row become one sample, which looks the same and is much smaller.
void write_profile(Json& json, FrameTree& tree, const Track& track, const Selection& selection) {
  const char* unit = selection.is_of_bytes() ? "bytes" : "nanoseconds";
  std::vector<std::uint64_t> weights;
  json.field("type", "sampled").field("name", track.name).field("unit", unit);
  json.field("startValue", 0).field("endValue", track.weight.value);
  json.key("samples").array([&] {
    std::uint32_t last = 0;
    for (const Sample* sample : track.samples) {
      const std::uint32_t leaf = tree.leaf_of(*sample);
      if (leaf != last) {
        json.array_of(tree.functions_down_to(leaf),
                      [](FunctionId function) { return function - 1; });
        weights.push_back(0);
      }
      weights.back() += selection.weight_of(*sample).value;
      last = leaf;
    }
  });
  json.key("weights").array_of(weights);
}

// Function 0 is the empty name, which no frame has.
void write_frames(Json& json, const Stacks& stacks, const FrameTree& tree) {
  std::vector<std::uint32_t> files(stacks.function_count());
  for (const FrameTree::Node& node : tree.nodes()) files[node.frame.function] = node.frame.file;
  for (FunctionId function = 1; function < files.size(); ++function) {
    json.object([&] {
      json.field("name", stacks.name(function));
      if (files[function] != 0) json.field("file", stacks.profile().symbols.text(files[function]));
    });
  }
}

}  // namespace

void export_speedscope(Output& out, const Selection& selection, const ExportOptions& options) {
  Stacks stacks(selection.profile(), options.style());
  FrameTree tree(selection, stacks, options.by, FrameTree::Detail::kFunctions);
  Json json(out);
  json.object([&] {
    json.field("$schema", "https://www.speedscope.app/file-format-schema.json");
    json.field("exporter", "fiberscope")
        .field("name", ProcessInfo::of(selection.profile()).command);
    json.key("profiles").array([&] {
      for (const Track& track : Tracks(selection, Layout::kNames, kMostProfiles)) {
        json.object([&] { write_profile(json, tree, track, selection); });
      }
    });
    json.key("shared").object(
        [&] { json.key("frames").array([&] { write_frames(json, stacks, tree); }); });
  });
}

}  // namespace fiberscope
