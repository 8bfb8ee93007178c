#include "recording/settings.hpp"

#include <charconv>

namespace fiberscope {
namespace {

using namespace std::chrono_literals;

void require(bool holds, const char* message) {
  if (!holds) throw UserError(message);
}

// Any other would kill the program, if it came just after an exec or a reset of the handler.
bool can_borrow(int signal) { return signal == SIGURG || signal == SIGWINCH; }

bool is_off_or_from(std::uint64_t ns, std::chrono::nanoseconds least) {
  constexpr std::uint64_t kYear = std::chrono::nanoseconds(366 * 24h).count();
  return ns == 0 || (ns >= static_cast<std::uint64_t>(least.count()) && ns <= kYear);
}

template <typename Request, typename Visit>
void for_each_number(Request& request, Visit visit) {
  for_each_setting(request.settings, visit);
  visit(request.settings.ring_bytes);
  visit(request.settings.ring_age_ns);
  visit(request.settings.roll_ns);
  visit(request.settings.stall_ns);
  visit(request.settings.snapshot_gap_ns);
  visit(request.settings.keep_files);
  visit(request.settings.run);
  visit(request.sample);
  visit(request.first_pid);
}

// These two ignore the program's locale.
template <typename T>
void put_number(std::string& text, T value) {
  std::array<char, 32> digits{};
  text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), +value).ptr) += ' ';
}

template <typename T>
void take_number(std::string_view& text, T& value) {
  decltype(+value) read{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), read);
  require(error == std::errc{} && end != text.end() && *end == ' ', "it is malformed");
  value = static_cast<T>(read);
  text = {end + 1, text.end()};
}

}  // namespace

void check(const Settings& settings) {
  require(settings.rate_hz >= 0.1 && settings.rate_hz <= 100'000,
          "the rate must be between 0.1 and 100000 Hz");
  require(settings.max_depth >= 1 && settings.max_depth <= kDeepestWalk,
          "the stack depth must be between 1 and 16384 frames");
  require(settings.task_budget >= 0.001 && settings.task_budget <= 1,
          "the task budget must be between 0.001 and 1 (0.1% and 100% of a core)");
  require(settings.limit_bytes >= 4096, "the size limit must be at least 4096 bytes");
  require(can_borrow(settings.signal),
          "the signal must be URG or WINCH, which are harmless when they come late");
  require(settings.alloc_interval <= std::uint64_t{1} << 40,
          "the allocation interval must be at most 1 TiB");
  require(settings.ring_bytes == 0 || settings.ring_bytes >= std::uint64_t{64} << 10,
          "the ring must have at least 64 KiB");
  require(is_off_or_from(settings.ring_age_ns, 200ms),
          "the ring's age must be between 0.2 s and a year");
  require(is_off_or_from(settings.roll_ns, 100ms),
          "the time between rolls must be between 0.1 s and a year");
  require(is_off_or_from(settings.stall_ns, 2 * settings.period()),
          "the stall that causes a snapshot must be between two ticks and a year");
  require(is_off_or_from(settings.snapshot_gap_ns, 0s),
          "the time between snapshots must be at most a year");
  require(settings.keep_files >= 1, "at least one file must be kept");
  require(settings.roll_ns == 0 || !settings.has_ring(),
          "rolling files cannot be combined with a ring or with snapshots on a stall");
}

std::string RecordRequest::encode() const {
  std::string text;
  for_each_number(*this, [&](auto value) { put_number(text, value); });
  put_number(text, settings.threads.text().size());
  return text + settings.threads.text() + path;
}

RecordRequest RecordRequest::decode(std::string_view text) {
  RecordRequest request;
  for_each_number(request, [&](auto& value) { take_number(text, value); });
  std::size_t mask_size = 0;
  take_number(text, mask_size);
  require(mask_size + (request.sample ? 1 : 0) <= text.size(), "it names no file");
  if (mask_size != 0) request.settings.threads = ThreadMask(text.substr(0, mask_size));
  request.path = text.substr(mask_size);
  check(request.settings);
  return request;
}

}  // namespace fiberscope
