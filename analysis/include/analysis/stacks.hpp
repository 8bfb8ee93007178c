// A recording's stacks as lists of functions, inlined ones included.
#pragma once

#include <span>
#include <unordered_set>

#include "analysis/patterns.hpp"
#include "recording/profile.hpp"

namespace fiberscope {

// Indexes Stacks::name().
using FunctionId = std::uint32_t;

struct StackFrame {
  FunctionId function = 0;
  std::uint32_t file = 0;  // Indexes the profile's symbol texts.
  std::uint32_t line = 0;
  bool inlined = false;
  Role role = Role::kPlain;
  bool for_caller = false;  // These three are as in Traits.
  bool steals_work = false;
  bool is_scheduler_task = false;
  // Numbers each function at each address. At one address they rise from the innermost.
  std::uint32_t site = 0;
  std::uint32_t first_line = 0;
  std::uint32_t full_name = 0;  // Indexes the profile's symbol texts. Zero for a mark.
  const std::string* wait_reason = nullptr;
};

// All of a sample that decides its frames.
struct StackKey {
  StackId stack{};
  StackEnd end = StackEnd::kRoot;
  DropReason drop = DropReason::kNone;
  // It is a marker's or an allocation's. With plumbing folded, its leaf is the code that made that.
  bool is_call = false;

  static StackKey of(const Sample& sample) {
    return {sample.stack, sample.end, sample.drop, sample.ticks == 0 && !sample.open};
  }
  static StackKey of(const EventOrigin& made) {
    return {made.stack, made.end, DropReason::kNone, true};
  }
  [[nodiscard]] std::uint64_t packed() const {
    return static_cast<std::uint64_t>(stack) << 17 | std::uint64_t{is_call} << 16 |
           static_cast<std::uint64_t>(end) << 8 | static_cast<std::uint64_t>(drop);
  }
  auto operator<=>(const StackKey&) const = default;
};

struct StackStyle {
  bool short_names = false;  // Also makes them printable.
  bool fold_plumbing = false;
  bool fold_recursion = false;
  // A drop becomes the frame "[dropped: reason]", and a cut stack gets the root "[cut: reason]".
  bool mark_losses = false;
  std::vector<std::string> more_plumbing;  // Each a FunctionPattern.
};

class Stacks {
 public:
  Stacks(const Profile& profile, StackStyle style);

  // Leaf first. Valid until the next call.
  std::span<const StackFrame> frames(StackKey key);
  // The functions at one address, innermost first.
  std::span<const StackFrame> frames_at(StackId node);
  // A frame that is no code, and reads "[text]".
  StackFrame mark(std::string_view text);

  FunctionId function_called(std::string_view name) { return names_.intern(name); }

  [[nodiscard]] const Profile& profile() const { return profile_; }
  [[nodiscard]] const std::string& name(FunctionId function) const { return names_.text(function); }
  // Whether a language runtime gave the name, which the rules of C++ must then leave alone.
  [[nodiscard]] bool is_verbatim(FunctionId function) const { return verbatim_.contains(function); }
  // Short and printable, whatever the style.
  [[nodiscard]] std::string brief_name(FunctionId function) const;
  [[nodiscard]] std::size_t function_count() const { return names_.text_count(); }
  // "file.cpp:12", or nothing.
  [[nodiscard]] std::string place(const StackFrame& frame) const;
  [[nodiscard]] Location location(const StackFrame& frame) const { return sites_[frame.site]; }

 private:
  struct LocationHash {
    std::size_t operator()(Location location) const noexcept {
      return location.address ^ std::uint64_t{location.module} << 40;
    }
  };
  struct Named {
    FunctionId function = 0;
    Traits traits;
    std::string brief;
  };

  const Named& function_of(std::uint32_t text);
  Named verbatim_function_of(std::uint32_t text);
  [[nodiscard]] bool is_declared_plumbing(const std::string& name, bool verbatim) const;
  std::vector<StackFrame> describe(Location location);
  std::uint32_t add_site(Location location);
  void fold_into_caller();
  void fold_plumbing(bool reaches_root);
  void fold_recursion();

  const Profile& profile_;
  StackStyle style_;
  SymbolTable names_;
  std::vector<Named> by_text_;
  std::unordered_set<FunctionId> verbatim_;
  std::vector<Location> sites_{1};
  std::unordered_map<FunctionId, std::uint32_t> mark_sites_;
  std::unordered_map<Location, std::vector<StackFrame>, LocationHash> by_location_;
  std::vector<const std::vector<StackFrame>*> by_node_;
  std::vector<StackFrame> frames_;
};

}  // namespace fiberscope
