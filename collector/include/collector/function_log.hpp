// Writes a LoadedFunction for each function that a stack passes through, so that a module whose
// file is deleted or replaced keeps the names that memory has. For the listener; it allocates.
#pragma once

#include <map>
#include <unordered_set>

#include "recording/format/writer.hpp"
#include "stackwalk/export_table.hpp"
#include "stackwalk/module.hpp"

namespace fiberscope {

class FunctionLog {
 public:
  explicit FunctionLog(Writer& writer) : writer_(writer) {}

  // `address` is one of the module's file. A function that has been written is not written again.
  void describe(const Module& module, std::uintptr_t address);
  // From now on nothing counts as written.
  void forget() { written_.clear(); }
  void note_unloaded(std::uint32_t module) { exports_.erase(module); }

  [[nodiscard]] std::size_t memory_bytes() const;

 private:
  Writer& writer_;
  std::map<std::uint32_t, ExportTable> exports_;  // By module, from the first stack through it on.
  std::unordered_set<std::uint64_t> written_;     // The Frame::bits() of their starts.
};

}  // namespace fiberscope
