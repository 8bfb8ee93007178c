// A recording's stacks as lists of functions, inlined ones included.
#pragma once

#include <span>

#include "recording/profile.hpp"

namespace fiberscope {

// Indexes Stacks::name().
using FunctionId = std::uint32_t;

struct StackFrame {
  FunctionId function = 0;
  std::uint32_t file = 0;  // Indexes the profile's symbol texts.
  std::uint32_t line = 0;
  bool inlined = false;
};

// All of a sample that decides its frames.
struct StackKey {
  StackId stack{};
  StackEnd end = StackEnd::kRoot;
  DropReason drop = DropReason::kNone;

  static StackKey of(const Sample& sample) { return {sample.stack, sample.end, sample.drop}; }
  auto operator<=>(const StackKey&) const = default;
};

struct StackStyle {
  bool short_names = false;  // Also makes them printable.
  bool fold_plumbing = false;
  bool fold_recursion = false;
  // A drop becomes the frame "[dropped: reason]", and a cut stack gets the root "[cut: reason]".
  bool mark_losses = false;
};

class Stacks {
 public:
  Stacks(const Profile& profile, StackStyle style);

  // Leaf first. Valid until the next call.
  std::span<const StackFrame> frames(StackKey key);
  // The functions at one address, innermost first.
  std::span<const StackFrame> frames_at(StackId node);

  [[nodiscard]] const std::string& name(FunctionId function) const { return names_.text(function); }
  [[nodiscard]] std::size_t function_count() const { return names_.text_count(); }
  // "file.cpp:12", or nothing.
  [[nodiscard]] std::string place(const StackFrame& frame) const;

 private:
  FunctionId function_named(std::string_view full_name);
  FunctionId intern(std::string_view name, bool plumbing);
  void fold_plumbing();
  void fold_recursion();

  const Profile& profile_;
  StackStyle style_;
  SymbolTable names_;
  std::vector<bool> plumbing_;  // By function.
  std::map<Location, std::vector<StackFrame>> by_location_;
  std::vector<const std::vector<StackFrame>*> by_node_;
  std::vector<StackFrame> frames_;
};

}  // namespace fiberscope
