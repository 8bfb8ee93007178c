// The profiles that the endpoints serve, with the sample types that Go gives its own.
#pragma once

#include "analysis/pprof_profile.hpp"
#include "feed.hpp"

namespace fiberscope {

enum class ProfileKind : std::uint8_t { kCpu, kWall, kHeap };

// What happened between two cuts, in all processes.
class Window {
 public:
  static constexpr CutNumber kOpen = UINT64_MAX;

  Window(ProfileKind kind, CutNumber first) : kind_(kind), first_(first) {}

  void end_at(CutNumber cut) {
    end_ = cut;
    // What is live then must not be crowded out by all that there has been.
    profile_.make_room();
  }
  [[nodiscard]] CutNumber first() const { return first_; }
  [[nodiscard]] CutNumber end() const { return end_; }
  // A heap profile has what was live at its end, less what was live at its beginning.
  void add(const RecordedPart& part, const Profile& profile, CutNumber end);
  [[nodiscard]] bool is_empty() const { return end_unix_ns_ == 0; }
  // It becomes one of the profile's comments.
  void warn(std::string text);
  // A pprof file.
  std::string encode(bool defaults_to_live);

 private:
  void add_time(const Profile& profile);

  ProfileKind kind_;
  CutNumber first_;
  CutNumber end_ = kOpen;
  PprofProfile profile_{PprofProfile::Labels::kBounded};
  std::uint64_t period_ = 0;
  std::uint64_t start_unix_ns_ = UINT64_MAX;
  std::uint64_t end_unix_ns_ = 0;
  std::set<std::string> warnings_;
};

// The tasks of one moment of each process, as Go's goroutine profile with that `debug`: 0 is a
// pprof file, 1 a text with each stack once, and 2 one with each task.
std::string encode_tasks(const std::vector<Profile>& moments, int debug);

}  // namespace fiberscope
