#include <algorithm>

#include "analysis/reports.hpp"

namespace fiberscope {
namespace {

// With two findings, it then fits in 24 lines.
constexpr std::size_t kRunningRows = 4;
constexpr std::size_t kWaitingRows = 4;
constexpr std::size_t kWidestKind = 28;

std::string for_shell(const std::string& word) {
  const auto is_plain = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           std::string_view("_-./:=,@+").find(letter) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  std::string quoted = "'";
  for (const char letter : word)
    quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return quoted + "'";
}

class OverviewPrinter {
 public:
  OverviewPrinter(Output& out, const Overview& overview, const ReadFrom& origin)
      : out_(out), overview_(overview), origin_(origin) {
    for (const auto& [list, most] :
         {std::pair(&overview.running, kRunningRows), {&overview.waiting, kWaitingRows}}) {
      for (const Activity& row : std::span(*list).first(std::min(list->size(), most))) {
        width_ = std::max(width_, std::min(count_characters(row.kind), kWidestKind));
      }
    }
  }

  void print_findings() {
    for (const Finding& finding : overview_.findings) {
      out_.print("\n{}\n", out_.styled(Style::kBad, fit(finding.title, out_.room_after(0))));
      for (const std::string& line : finding.details)
        out_.print("  {}\n", fit(line, out_.room_after(2)));
      print_command(finding.command);
    }
  }

  void print_running(bool is_moment) {
    const std::vector<Activity>& kinds = overview_.running;
    if (kinds.empty()) return;
    print_title(is_moment ? "Running"
                          : "Running, by kind: " + format_duration(overview_.running_ns));
    for (const Activity& row : std::span(kinds).first(std::min(kinds.size(), kRunningRows))) {
      print_row(is_moment ? tasks_in(row.kind_weight_ns)
                          : format_share(row.kind_weight_ns, overview_.running_ns),
                row.kind,
                is_moment || row.weight_ns == row.kind_weight_ns
                    ? "in " + row.place
                    : format_share(row.weight_ns, row.kind_weight_ns) + " in " + row.place);
    }
    print_rest(kinds.size(), kRunningRows, "more kind");
    if (!is_moment) print_command({"report", "--by", "name", "--states", "running"});
  }

  void print_waiting(bool is_moment) {
    const auto count = static_cast<std::size_t>(std::ranges::count_if(
        overview_.waiting, [&](const Activity& row) { return overview_.is_worth_showing(row); }));
    if (count == 0) return;
    print_title(is_moment ? "Waiting" : "Waiting, in tasks on average");
    for (const Activity& row : std::span(overview_.waiting).first(std::min(count, kWaitingRows))) {
      print_row(tasks_in(row.weight_ns), row.kind, row.state + " in " + row.place);
    }
    print_rest(count, kWaitingRows, "more place");
    if (!is_moment) print_command({"report", "--by", "name", "--states", "parked,ready,sleeping"});
  }

 private:
  [[nodiscard]] std::string tasks_in(std::uint64_t weight_ns) const {
    const double tasks = static_cast<double>(weight_ns) / static_cast<double>(overview_.span_ns);
    return tasks >= 10 || weight_ns % overview_.span_ns == 0 ? format_estimate(tasks)
                                                             : fmt::format("{:.2f}", tasks);
  }

  void print_title(const std::string& title) {
    out_.print("\n{}\n", out_.styled(Style::kHeading, title));
  }

  void print_row(const std::string& amount, const std::string& kind, const std::string& rest) {
    const std::string name = out_.is_terminal() ? fit(kind, width_) : kind;
    out_.print("{:>9}  {:<{}}  {}\n", amount, name, width_,
               fit(rest, out_.room_after(width_ + 13)));
  }

  void print_rest(std::size_t count, std::size_t most, const char* noun) {
    if (count > most) out_.print("{:>9}  and {}\n", "", format_count(count - most, noun));
  }

  void print_command(const std::vector<std::string>& words) {
    if (origin_.words.empty() || (!origin_.is_recording && words.front() != "tasks")) return;
    std::string line = "fiberscope " + words.front();
    for (const std::string& word : origin_.words) line += " " + for_shell(printable(word));
    for (const std::string& word : std::span(words).subspan(1)) line += " " + for_shell(word);
    for (const auto& [flag, value] : origin_.filters) {
      if (std::ranges::count(words, flag) == 0)
        line += " " + flag + " " + for_shell(printable(value));
    }
    out_.print("  {}\n", out_.styled(Style::kFaint, "more: " + line));
  }

  Output& out_;
  const Overview& overview_;
  const ReadFrom& origin_;
  std::size_t width_ = 0;
};

}  // namespace

void print_overview(Output& out, const Overview& overview, const ReadFrom& origin, bool is_moment) {
  OverviewPrinter printer(out, overview, origin);
  printer.print_findings();
  printer.print_running(is_moment);
  printer.print_waiting(is_moment);
}

}  // namespace fiberscope
