#include "stackwalk/added_tables.hpp"

namespace fiberscope {

AddedTables::~AddedTables() {
  for (Entry* entry = newest_.load(); entry != nullptr;) {
    Entry* const next = entry->next;
    delete entry;
    entry = next;
  }
}

void AddedTables::add(AddressRange code, const UnwindTables& tables) {
  // A plugin that is opened again and again must not make the list grow.
  for (Entry* entry = newest_.load(); entry != nullptr; entry = entry->next) {
    if (entry->code.low == code.low &&
        entry->tables.image.rest().data() == tables.image.rest().data()) {
      return entry->withdrawn.store(false);
    }
  }
  newest_.store(new Entry{code, tables, newest_.load()});
}

void AddedTables::withdraw(AddressRange code) noexcept {
  for (Entry* entry = newest_.load(); entry != nullptr; entry = entry->next) {
    if (entry->code.low < code.high && code.low < entry->code.high) entry->withdrawn.store(true);
  }
}

const UnwindTables* AddedTables::find(std::uintptr_t address) const noexcept {
  const UnwindTables* found = nullptr;
  for (const Entry* entry = newest_.load(); entry != nullptr; entry = entry->next) {
    if (entry->code.contains(address) && !entry->withdrawn.load() &&
        find_fde(entry->tables, address)) {
      found = &entry->tables;
    }
  }
  return found;
}

}  // namespace fiberscope
