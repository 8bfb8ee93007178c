#include <algorithm>

#include "analysis/source_files.hpp"
#include "views.hpp"

namespace fiberscope {
namespace {

// One function's part of one file.
struct Listing {
  StackFrame any;
  Tally tally;
  std::map<std::uint32_t, Tally> lines;  // Line 0 has what no line is known for.
};

std::vector<Listing> tally_listings(const ViewContext& context, const Section& section) {
  std::map<std::pair<FunctionId, std::uint32_t>, Listing> found;
  for (const WeighedStack& stack : section.stacks) {
    const auto frames = context.stacks.frames(stack.key);
    for (const StackFrame& frame : frames) {
      if (!context.chosen[frame.function]) continue;
      Listing& listing = found[{frame.function, frame.file}];
      listing.any = frame;
      listing.tally.add(stack, &frame == frames.data());
      listing.lines[frame.line].add(stack, &frame == frames.data());
    }
  }
  std::vector<Listing> listings;
  for (auto& entry : found) listings.push_back(std::move(entry.second));
  std::ranges::stable_sort(listings, std::greater{},
                           [](const Listing& listing) { return listing.tally.total.weight; });
  return listings;
}

void print_line(Output& out, std::size_t width, const std::string& lead,
                const SourceFiles::File& file, std::size_t line) {
  const std::string start = fmt::format("{:<{}}{:>5}", lead, width, line);
  const std::string text = line <= file.lines.size() ? without_tabs(file.lines[line - 1]) : "";
  const std::string row =
      text.empty() ? start : start + "  " + fit(text, out.room_after(start.size() + 2));
  out.print("{}\n", lead.empty() ? out.styled(Style::kFaint, row) : row);
}

void print_sampled_lines(const ViewContext& context, const Section& section, const Listing& listing,
                         const SourceFiles::File& file) {
  // Lines shown before and after a sampled one, as many as diff shows.
  constexpr std::size_t kAround = 3;
  Output& out = context.out;
  const std::size_t width = figures(context, {}, {}, section).size();
  std::size_t next = 0;  // The first line that has not been printed; zero before any.
  const auto print_context_until = [&](std::size_t end) {
    for (; next < std::min(end, file.lines.size() + 1); ++next)
      print_line(out, width, "", file, next);
  };
  for (const auto& [line, tally] : listing.lines) {
    const std::string lead = figures(context, tally.total, tally.self, section);
    if (line == 0) {
      out.print("{}{}\n", lead, out.styled(Style::kFaint, "[no line is known]"));
      continue;
    }
    const std::size_t first = line > kAround ? line - kAround : 1;
    if (next != 0) print_context_until(std::min<std::size_t>(next + kAround, line));
    if (next != 0 && first > next && !file.lines.empty()) out.print("{:>{}}⋮\n", "", width + 4);
    next = std::max(next, first);
    print_context_until(line);
    print_line(out, width, lead, file, line);
    next = std::size_t{line} + 1;
  }
  if (next != 0) print_context_until(next + kAround);
}

}  // namespace

void print_source(const ViewContext& context, const Section& section) {
  Output& out = context.out;
  const Profile& profile = context.stacks.profile();
  const auto listings = tally_listings(context, section);
  for (const Listing& listing : listings) {
    if (&listing != listings.data()) {
      if (listing.tally.total.weight < least_weight(context, section)) break;
      out.write("\n");
    }
    print_titles(context, "total", "self");
    print_row(context, figures(context, listing.tally.total, listing.tally.self, section),
              {.function = listing.any.function});
    const std::string& path = profile.symbols.text(listing.any.file);
    if (path.empty()) {
      out.print("{}\n",
                out.styled(Style::kWarning, "it has no line information (see --debug-dir)"));
      continue;
    }
    const SourceFiles::File& file = context.sources.find(path);
    if (file.path.empty()) {
      out.print("{}\n", out.styled(Style::kWarning,
                                   "cannot read " + printable(path) + " (see --source-dir)"));
    } else if (file.modified_unix_ns > profile.run.start_unix_ns) {
      out.print("{}\n", out.styled(Style::kWarning,
                                   printable(file.path) +
                                       " is newer than the recording; its lines may have moved"));
    } else {
      out.print("{}\n", out.styled(Style::kFaint, printable(file.path)));
    }
    print_sampled_lines(context, section, listing, file);
  }
}

}  // namespace fiberscope
