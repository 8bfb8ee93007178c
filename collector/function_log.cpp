#include "collector/function_log.hpp"

#include "recording/profile.hpp"
#include "stackwalk/eh_frame.hpp"
#include "stackwalk/self/safe_read.hpp"
#include "stackwalk/walk.hpp"

namespace fiberscope {

void FunctionLog::describe(const Module& module, std::uintptr_t address) {
  // Bounds the set's memory to about 1 MiB, at the cost of some repeated records.
  constexpr std::size_t kMostWritten = 32768;
  // What was read from its addresses since it went may be another module's.
  const auto has_gone = [&] { return module.unloadable && !module.still_loaded(own_memory()); };
  auto [table, is_new] =
      exports_.try_emplace(module.id, module.dynamic_section, module.bias, own_memory());
  if (is_new && has_gone())
    table = exports_.try_emplace(exports_.erase(table), module.id, 0, 0, own_memory());
  const ExportTable& exports = table->second;
  AddressRange function = exports.function_at(address);
  const bool is_exported = function.contains(address);
  if (!is_exported) {
    const auto entry = find_fde(module.tables, address + module.bias);
    if (!entry) return;
    function = {entry->start - module.bias, entry->start - module.bias + entry->length};
  }
  if (written_.size() == kMostWritten) written_.clear();
  if (!written_.insert(Frame::within(module, function.low + module.bias).bits()).second) return;

  std::string name = is_exported ? exports.name_at(function.low) : "";
  if (!name.empty() && has_gone()) name.clear();
  writer_.add(
      LoadedFunction{module.id, function.low, function.high - function.low, std::move(name)});
}

std::size_t FunctionLog::memory_bytes() const {
  constexpr std::size_t kBytesPerWritten = 32;  // A node and a bucket.
  std::size_t bytes = written_.size() * kBytesPerWritten;
  for (const auto& entry : exports_) bytes += entry.second.memory_bytes();
  return bytes;
}

}  // namespace fiberscope
