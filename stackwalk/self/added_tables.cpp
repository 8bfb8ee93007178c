#include "stackwalk/self/added_tables.hpp"

#include <atomic>

namespace fiberscope {
namespace {

// Never freed, because a handler may be reading it.
struct AddedTables {
  AddressRange code;
  UnwindTables tables;
  AddedTables* next;
  std::atomic<bool> withdrawn{};
};

constinit std::atomic<AddedTables*> newest_tables;

}  // namespace

void add_tables(AddressRange code, const UnwindTables& tables) {
  // A plugin that is opened again and again must not make the list grow.
  for (AddedTables* added = newest_tables.load(); added != nullptr; added = added->next) {
    if (added->code.low == code.low &&
        added->tables.image.rest().data() == tables.image.rest().data()) {
      return added->withdrawn.store(false);
    }
  }
  newest_tables.store(new AddedTables{code, tables, newest_tables.load()});
}

void withdraw_tables(AddressRange code) noexcept {
  for (AddedTables* added = newest_tables.load(); added != nullptr; added = added->next) {
    if (added->code.low < code.high && code.low < added->code.high) added->withdrawn.store(true);
  }
}

std::optional<CfiRow> find_row(const Module& module, std::uintptr_t address) noexcept {
  const UnwindTables* tables = &module.tables;
  for (const AddedTables* added = newest_tables.load(); added != nullptr; added = added->next) {
    if (added->code.contains(address) && !added->withdrawn.load() &&
        find_fde(added->tables, address)) {
      tables = &added->tables;
    }
  }
  return find_row(*tables, address);
}

}  // namespace fiberscope
