#include "views.hpp"

namespace fiberscope {
namespace {

void print_section(const ViewContext& context, const Section& section, const std::string& title,
                   std::uint64_t whole_ns) {
  Output& out = context.out;
  if (!title.empty()) {
    out.print("\n{}\n",
              out.styled(Output::Style::kHeading,
                         fmt::format("{}: {}, {} of all", title, format_duration(section.weight_ns),
                                     format_share(section.weight_ns, whole_ns))));
  } else if (section.parts.empty()) {
    out.write("\n");
  }
  if (section.parts.empty()) return print_view(context, section);

  Loss rest;
  for (const Section& part : section.parts) {
    if (static_cast<std::size_t>(&part - section.parts.data()) < context.options.max_groups) {
      print_section(context, part, title.empty() ? part.label : title + " / " + part.label,
                    whole_ns);
    } else {
      ++rest.count;
      rest.weight_ns += part.weight_ns;
    }
  }
  if (rest.count != 0) {
    out.print("\n{} not shown: {}, {} of all (see --groups)\n",
              format_count(rest.count, "more group"), format_duration(rest.weight_ns),
              format_share(rest.weight_ns, whole_ns));
  }
}

}  // namespace

void print_report(Output& out, const Selection& selection, const ReportOptions& options) {
  const Profile& profile = selection.profile();
  print_heading(out, profile);
  print_workers(out, selection);
  const Section all = add_up(selection, options.by);
  if (all.weight_ns == 0) {
    out.write(selection.is_everything() ? "\nThe recording has no samples.\n"
                                        : "\nNo sample passes the filters.\n");
  } else {
    Stacks stacks(profile, options.legibility.style());
    print_section({out, stacks, options}, all, "", all.weight_ns);
  }
  out.write("\n");
  print_warnings(out, profile);
  print_counts(out, profile);
}

}  // namespace fiberscope
