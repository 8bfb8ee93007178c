#include "recording/settings.hpp"

#include <charconv>

#include "format/read_records.hpp"
#include "recording/format/plain.hpp"

namespace fiberscope {
namespace {

using namespace std::chrono_literals;

constexpr const char* kMalformed = "the request is malformed";

void require(bool holds, const char* message) {
  if (!holds) throw UserError(message);
}

// These two are ignored by default. Any other would kill the program, if it came just after an exec
// or a reset of the handler.
bool can_borrow(int signal) { return signal == SIGURG || signal == SIGWINCH; }

bool is_off_or_from(std::uint64_t ns, std::chrono::nanoseconds least) {
  // A bound that nobody meets, and that keeps sums of nanoseconds from overflowing.
  constexpr std::uint64_t kYear = std::chrono::nanoseconds(366 * 24h).count();
  return ns == 0 || (ns >= static_cast<std::uint64_t>(least.count()) && ns <= kYear);
}

// These two have a member for each field of their message in recording.proto.
struct ControlMessage : Settings {
  using Schema = field::control_request::Schema;
  std::uint64_t duration_ns = 0;
};

struct RecordMessage : Settings {
  using Schema = field::record_request::Schema;
  std::string sampling;  // An encoded ControlMessage.
  bool sample = true;
  int first_pid = 0;
  std::string path;
};

// Unlike encode_plain() it writes zeros, because an absent setting takes its default.
template <typename Fields>
std::string encode_settings(const Fields& fields) {
  std::string message;
  Fields::Schema::for_each_member(fields, [&]<typename T>(std::uint32_t field, const T& value) {
    if constexpr (std::is_same_v<T, ThreadMask>) {
      append_bytes(message, field, value.text());
    } else if constexpr (std::is_same_v<T, std::string>) {
      append_bytes(message, field, value);
    } else {
      append_number(message, field, as_varint(value));
    }
  });
  return message;
}

template <typename Fields>
Fields decode_settings(std::string_view message, const Settings& defaults) try {
  return read_plain(message, Fields{defaults});
} catch (const protozero::exception&) {
  throw UserError(kMalformed);
}

// An environment variable cannot hold a zero byte, so a message goes there in hexadecimal.
std::string bytes_to_hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  for (const char byte : bytes) {
    const auto value = static_cast<unsigned char>(byte);
    hex += {kDigits[value / 16], kDigits[value % 16]};
  }
  return hex;
}

std::string hex_to_bytes(std::string_view hex) {
  require(hex.size() % 2 == 0, kMalformed);
  std::string bytes;
  for (; !hex.empty(); hex.remove_prefix(2)) {
    unsigned char byte = 0;
    const char* end = hex.data() + 2;
    require(std::from_chars(hex.data(), end, byte, 16).ptr == end, kMalformed);
    bytes += static_cast<char>(byte);
  }
  return bytes;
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

std::string ControlRequest::encode() const {
  return encode_settings(ControlMessage{settings, static_cast<std::uint64_t>(duration.count())});
}

ControlRequest ControlRequest::decode(std::string_view message) {
  // Longer than anyone waits, and too short to overflow when it is added to a clock's reading.
  constexpr std::uint64_t kLongestNs = std::chrono::nanoseconds(365 * 24h).count();
  const auto read = decode_settings<ControlMessage>(message, {});
  const Settings& asked = read;
  check(asked);
  return {asked, std::chrono::nanoseconds(std::min(read.duration_ns, kLongestNs))};
}

std::string RecordRequest::encode() const {
  const std::string sampling = encode_settings(ControlMessage{settings});
  return bytes_to_hex(encode_settings(RecordMessage{settings, sampling, sample, first_pid, path}));
}

RecordRequest RecordRequest::decode(std::string_view text) {
  const auto read = decode_settings<RecordMessage>(hex_to_bytes(text), {});
  const auto with_sampling = decode_settings<ControlMessage>(read.sampling, read);
  const Settings& asked = with_sampling;
  require(!read.sample || !read.path.empty(), "it names no file");
  check(asked);
  return {asked, read.sample, read.first_pid, read.path};
}

}  // namespace fiberscope
