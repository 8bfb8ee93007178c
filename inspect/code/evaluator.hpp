// Runs a straight line of instructions on symbols instead of numbers, to learn where each value
// comes from. Two addresses that are written differently are taken to be different.
#pragma once

#include <array>
#include <compare>
#include <map>
#include <optional>

#include "instruction.hpp"
#include "recording/switch_plan.hpp"

namespace fiberscope::inspect {

// A symbol plus a constant. The first symbols are the registers' values at the start.
struct Value {
  std::size_t symbol = kZero;
  std::int64_t offset = 0;

  [[nodiscard]] Value plus(std::int64_t more) const {
    return {symbol, static_cast<std::int64_t>(static_cast<std::uint64_t>(offset) +
                                              static_cast<std::uint64_t>(more))};
  }
  // NOLINTNEXTLINE(modernize-use-nullptr): it means the 0 that a defaulted <=> compares with.
  auto operator<=>(const Value&) const = default;
};

class Evaluator {
 public:
  struct Store {
    Value address;
    Value value;
    std::uint64_t by = 0;  // The instruction's address.
  };

  explicit Evaluator(const CallingConvention& convention);

  // What an instruction writes that `may_be_skipped` is not known afterwards. A call is taken to
  // keep the convention.
  void run(const Instruction& instruction, bool may_be_skipped = false);

  [[nodiscard]] Value operator[](Register which) const { return registers_.at(which); }
  // Where the last instruction that had a `via` went.
  [[nodiscard]] Value destination() const { return destination_; }
  [[nodiscard]] const std::vector<Store>& stores() const { return stores_; }

  // The word at `address` now, and as it was at the start.
  Value load(Value address);
  Value load_initial(Value address);
  // Where a function that begins at the start will return to.
  Value return_address();
  // If the value's symbol is a word that was in memory at the start, its address.
  [[nodiscard]] std::optional<Value> source_of(Value value) const;
  // How to get the value from the registers and memory at the start, if that can be done.
  [[nodiscard]] ValuePath path_to(Value value) const;

 private:
  Value fresh(std::optional<Value> source = {});
  Value read(Register which) { return which == kUnknown ? fresh() : registers_.at(which); }
  Value result_of(const Step& step);

  const CallingConvention* convention_;
  std::array<Value, kRegisterCount> registers_;
  std::vector<std::optional<Value>> sources_;  // By symbol.
  std::map<Value, Value> initial_words_;
  std::vector<Store> stores_;
  Value destination_;
};

}  // namespace fiberscope::inspect
