#include <algorithm>
#include <utility>

#include "frame_tree.hpp"
#include "tracks.hpp"

namespace fiberscope {
namespace {

// The format has no escapes, and its readers take a number after the last space for a count.
std::string frame_text(std::string_view name) {
  std::string text = printable(name);
  std::ranges::replace(text, ';', ':');
  const std::size_t last_word = text.find_last_not_of("0123456789.");
  return last_word == std::string::npos || text[last_word] == ' ' ? "[" + text + "]" : text;
}

}  // namespace

void export_collapsed(Output& out, const Selection& selection, const ExportOptions& options) {
  Stacks stacks(selection.profile(), options.style());
  FrameTree tree(selection, stacks, options.by, FrameTree::Detail::kFunctions);
  std::vector<std::uint64_t> weights;
  for_each_sample(selection, [&](const Sample& sample) {
    const std::uint32_t leaf = tree.leaf_of(sample);
    weights.resize(tree.nodes().size());
    weights[leaf] += selection.weight_of(sample).value;
  });
  std::vector<std::string> texts;
  for (FunctionId function = 0; function < stacks.function_count(); ++function) {
    texts.push_back(frame_text(stacks.name(function)));
  }

  // Counts are ticks or bytes. What rounding leaves over is carried on, so that the total stays
  // right.
  const std::uint64_t unit = selection.is_of_bytes() ? 1 : selection.profile().header.period_ns;
  std::uint64_t carried = 0;
  for (std::uint32_t leaf = 1; leaf < weights.size(); ++leaf) {
    carried += weights[leaf];
    if (carried < unit) continue;
    const char* separator = "";
    for (const FunctionId function : tree.functions_down_to(leaf)) {
      out.write(std::exchange(separator, ";"));
      out.write(texts[function]);
    }
    out.print(" {}\n", carried / unit);
    carried %= unit;
  }
}

}  // namespace fiberscope
