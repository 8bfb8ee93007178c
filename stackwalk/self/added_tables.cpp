#include "stackwalk/self/added_tables.hpp"

namespace fiberscope {
namespace {

// A union does not destroy its member, which a handler may read during static destructors.
union ImmortalTables {
  constexpr ImmortalTables() : tables() {}
  ~ImmortalTables() {}  // NOLINT(modernize-use-equals-default): a default one would be deleted.
  AddedTables tables;
};
constinit ImmortalTables own;

}  // namespace

const AddedTables& own_added_tables() noexcept { return own.tables; }

void add_tables(AddressRange code, const UnwindTables& tables) { own.tables.add(code, tables); }

void withdraw_tables(AddressRange code) noexcept { own.tables.withdraw(code); }

}  // namespace fiberscope
