// Which pages of a process have been touched. Reading any other would make the kernel give it one.
#pragma once

#include "descriptor.hpp"
#include "target.hpp"

namespace fiberscope::inspect {

class TouchedPages {
 public:
  // Of /proc/PID/pagemap.
  explicit TouchedPages(Descriptor pagemap) : pagemap_(std::move(pagemap)) {}

  // How many of these bytes come before the first page that is neither resident nor swapped out.
  [[nodiscard]] std::size_t leading(std::uint64_t address, std::size_t size) const;
  // Appends the next stretches of touched pages in `range`, and returns where to go on. One call
  // holds the process's lock on its mappings only briefly.
  std::uint64_t next(AddressRange range, std::vector<AddressRange>& found) const;

 private:
  std::uint64_t next_by_reading(AddressRange range, std::vector<AddressRange>& found) const;

  Descriptor pagemap_;
  std::uint64_t page_ = static_cast<std::uint64_t>(getpagesize());
  mutable bool has_scan_ioctl_ = true;
};

}  // namespace fiberscope::inspect
