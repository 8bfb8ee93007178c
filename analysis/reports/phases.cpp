// Tables with a column for each phase.
#include <algorithm>

#include "../exports/tracks.hpp"
#include "analysis/json.hpp"
#include "views.hpp"

namespace fiberscope {
namespace {

using Style = Output::Style;

constexpr std::size_t kMostColumns = 8;

struct Row {
  std::string name;
  std::uint64_t weight = 0;
  std::map<std::string_view, std::uint64_t> by_phase;

  void add(std::string_view phase, std::uint64_t more) {
    weight += more;
    by_phase[phase] += more;
  }
  void add(const Row& other) {
    for (const auto& [phase, more] : other.by_phase) add(phase, more);
  }
  [[nodiscard]] std::uint64_t in(std::string_view phase) const {
    const auto found = by_phase.find(phase);
    return found == by_phase.end() ? 0 : found->second;
  }
};
using Rows = std::vector<Row>;

// Heaviest first. Keys that have one name share a row.
template <typename KeyOf, typename NameOf>
Rows tally(const Selection& selection, KeyOf key_of, NameOf name_of_row) {
  std::map<std::string, Row> by_name;
  std::unordered_map<std::uint64_t, Row*> by_key;
  for_each_sample(selection, [&](const Sample& sample) {
    Row*& row = by_key[is_overflow(sample) ? UINT64_MAX : key_of(sample)];
    if (row == nullptr) {
      row = &by_name[is_overflow(sample) ? std::string(kOverflowLabel) : name_of_row(sample)];
    }
    const std::string_view phase = selection.profile().phase(sample.context, sample.worker);
    row->add(phase.empty() ? kNoPhase : phase, sample.weight_ns);
  });
  Rows rows;
  for (auto& [name, row] : by_name) rows.emplace_back(std::move(row)).name = name;
  std::ranges::stable_sort(rows, std::greater{}, &Row::weight);
  return rows;
}

Rows by_state(const Selection& selection) {
  return tally(
      selection, [](const Sample& sample) { return static_cast<std::uint64_t>(sample.state); },
      [](const Sample& sample) { return std::string(name_of(sample.state)); });
}

Rows by_function(const Selection& selection, const Legibility& legibility) {
  Stacks stacks(selection.profile(), legibility.style());
  return tally(
      selection, [](const Sample& sample) { return StackKey::of(sample).packed(); },
      [&](const Sample& sample) {
        return stacks.name(stacks.frames(StackKey::of(sample)).front().function);
      });
}

Rows by_task_name(const Selection& selection) {
  return tally(
      selection, [](const Sample& sample) { return static_cast<std::uint64_t>(sample.task); },
      [&](const Sample& sample) { return task_kind(selection.profile(), sample.task); });
}

Row sum_of(std::span<const Row> rows, std::string name) {
  Row sum{std::move(name)};
  for (const Row& row : rows) sum.add(row);
  return sum;
}

class PhaseTables {
 public:
  PhaseTables(Output& out, const Selection& selection)
      : out_(out),
        of_bytes_(selection.is_of_bytes()),
        states_(by_state(selection)),
        all_(sum_of(states_, "all")) {
    for (const auto& entry : all_.by_phase) phases_.push_back(entry.first);
    std::ranges::stable_sort(phases_, std::greater{}, [&](std::string_view phase) {
      return std::pair(phase == kNoPhase, all_.in(phase));
    });
  }

  void print_states() {
    print_titles("phases by state");
    for (const Row& row : states_) print_row(row);
    if (states_.size() != 1) print_row(all_);
  }

  // The rows that are too light, or too many, are added up in one.
  void print(std::string_view title, const Rows& rows, double least_percent, std::size_t most) {
    const double least = static_cast<double>(all_.weight) * least_percent / 100;
    print_titles(title);
    std::size_t shown = 0;
    while (shown < std::min(rows.size(), most) &&
           static_cast<double>(rows[shown].weight) >= least) {
      print_row(rows[shown++]);
    }
    if (shown == rows.size()) return;
    print_row(
        sum_of(std::span(rows).subspan(shown), fmt::format("[{} more]", rows.size() - shown)));
  }

  void write(const Rows& functions, const Rows& task_names) {
    Json json(out_);
    const auto write_row = [&](const Row& row) {
      json.object([&] {
        json.field("name", row.name).field("total", row.weight).key("phases").object([&] {
          for (const std::string_view phase : phases_) json.text_key(phase).value(row.in(phase));
        });
      });
    };
    const auto write_rows = [&](const char* name, const Rows& rows) {
      json.key(name).array([&] { std::ranges::for_each(rows, write_row); });
    };
    json.object([&] {
      json.field("unit", of_bytes_ ? "bytes" : "ns").key("all");
      write_row(all_);
      write_rows("states", states_);
      write_rows("functions", functions);
      write_rows("task_names", task_names);
    });
  }

 private:
  // `cell` is given a phase, or nothing for all that have no column.
  template <typename Cell>
  std::string line(std::string lead, Cell cell, std::string_view name) const {
    const auto add = [&](const std::string& text, std::size_t width) {
      lead.append(std::max<std::size_t>(width, 7) + 1 - count_characters(text), ' ') += text;
    };
    for (const std::string_view phase : columns())
      add(cell(phase), count_characters(title_of(phase)));
    if (phases_.size() > kMostColumns) add(cell(std::nullopt), 0);
    return lead + "  " + fit(printable(name), out_.room_after(count_characters(lead) + 2));
  }

  [[nodiscard]] std::span<const std::string_view> columns() const {
    return std::span(phases_).first(std::min(phases_.size(), kMostColumns));
  }
  static std::string title_of(std::string_view phase) { return fit(printable(phase), 14); }

  void print_titles(std::string_view title) {
    const auto cell = [](std::optional<std::string_view> phase) {
      return phase ? title_of(*phase) : "others";
    };
    const std::string lead = fmt::format("{:>7} {:>9}", "share", of_bytes_ ? "bytes" : "time");
    out_.print("\n{}\n", out_.styled(Style::kFaint, line(lead, cell, title)));
  }

  void print_row(const Row& row) {
    std::uint64_t others = row.weight;
    for (const std::string_view phase : columns()) others -= row.in(phase);
    const auto cell = [&](std::optional<std::string_view> phase) {
      return format_share(phase ? row.in(*phase) : others, row.weight);
    };
    const std::string lead = fmt::format("{:>7} {:>9}", format_share(row.weight, all_.weight),
                                         format_weight(row.weight, of_bytes_));
    out_.print("{}\n", line(lead, cell, row.name));
  }

  Output& out_;
  bool of_bytes_;
  Rows states_;
  Row all_;
  std::vector<std::string_view> phases_;
};

}  // namespace

void print_phase_shares(Output& out, const Selection& selection) {
  PhaseTables(out, selection).print_states();
}

void print_phases(Output& out, const Selection& selection, const ReportOptions& options) {
  PhaseTables tables(out, selection);
  const Rows functions = by_function(selection, options.legibility);
  const Rows task_names = by_task_name(selection);
  if (options.json) return tables.write(functions, task_names);
  print_heading(out, selection);
  tables.print_states();
  tables.print("function, self", functions, options.least_percent, functions.size());
  tables.print("task name", task_names, 0, options.max_groups);
  out.write("\n");
  print_warnings(out, selection.profile());
  print_counts(out, selection.profile());
}

}  // namespace fiberscope
