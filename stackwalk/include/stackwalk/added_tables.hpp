// Unwind tables for code that its module's own .eh_frame_hdr does not cover, such as those made
// from .debug_frame. One thread at a time adds or withdraws; find() is async-signal-safe.
#pragma once

#include <atomic>

#include "stackwalk/eh_frame.hpp"
#include "stackwalk/memory_reader.hpp"

namespace fiberscope {

class AddedTables {
 public:
  AddedTables() = default;
  AddedTables(const AddedTables&) = delete;
  AddedTables& operator=(const AddedTables&) = delete;
  ~AddedTables();

  // The bytes of `tables` must outlive this object.
  void add(AddressRange code, const UnwindTables& tables);
  // For when another module is loaded at these addresses.
  void withdraw(AddressRange code) noexcept;

  // The oldest tables that describe this address, or null.
  [[nodiscard]] const UnwindTables* find(std::uintptr_t address) const noexcept;

 private:
  // A withdrawn entry stays in the list, because a signal handler may be reading it.
  struct Entry {
    AddressRange code;
    UnwindTables tables;
    Entry* next;
    std::atomic<bool> withdrawn{};
  };

  std::atomic<Entry*> newest_{};
};

}  // namespace fiberscope
