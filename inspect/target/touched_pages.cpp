#include "touched_pages.hpp"

#include <sys/ioctl.h>

namespace fiberscope::inspect {
namespace {

// The top two bits of an entry of pagemap: resident, and swapped out.
bool is_touched(std::uint64_t entry) { return entry >> 62 != 0; }

// PAGEMAP_SCAN of Linux 6.7, which older headers lack. It skips the holes of a huge reservation,
// where reading pagemap takes eight bytes for each page.
struct PageRegion {
  std::uint64_t start, end, categories;
};
struct PageScan {
  std::uint64_t size, flags, start, end, walk_end, regions, region_count, most_pages;
  std::uint64_t inverted, all_of, any_of, reported;
};
constexpr auto kPagemapScan = _IOWR('f', 16, PageScan);
constexpr std::uint64_t kPresentOrSwapped = 1U << 3 | 1U << 4;

// About 0.2 ms of the kernel's time.
constexpr std::size_t kPagesAtOnce = 8192;

}  // namespace

std::size_t TouchedPages::leading(std::uint64_t address, std::size_t size) const {
  const std::uint64_t first = address / page_;
  std::vector<std::uint64_t> entries((address % page_ + size + page_ - 1) / page_);
  pagemap_.read_at(first * 8, entries.data(), entries.size() * 8);
  const auto pages =
      static_cast<std::uint64_t>(std::ranges::find_if_not(entries, is_touched) - entries.begin());
  return pages == 0 ? 0 : std::min(size, pages * page_ - address % page_);
}

std::uint64_t TouchedPages::next(AddressRange range, std::vector<AddressRange>& found) const {
  if (!has_scan_ioctl_) return next_by_reading(range, found);
  // Fewer than the kernel's own buffer holds, so that it returns each time that it stops.
  std::array<PageRegion, 256> regions;
  PageScan scan{.size = sizeof scan,
                .start = range.low,
                .end = range.high,
                .regions = reinterpret_cast<std::uintptr_t>(regions.data()),
                .region_count = regions.size(),
                .most_pages = kPagesAtOnce,
                .any_of = kPresentOrSwapped};
  const int count = ioctl(pagemap_.number(), kPagemapScan, &scan);
  if (count < 0) {
    has_scan_ioctl_ = false;
    return range.low;
  }
  for (const PageRegion& region : std::span(regions).first(static_cast<std::size_t>(count))) {
    found.push_back({region.start, region.end});
  }
  return scan.walk_end > range.low ? scan.walk_end : range.high;
}

std::uint64_t TouchedPages::next_by_reading(AddressRange range,
                                            std::vector<AddressRange>& found) const {
  std::vector<std::uint64_t> entries(std::min(kPagesAtOnce, (range.high - range.low) / page_));
  if (pagemap_.read_at(range.low / page_ * 8, entries.data(), entries.size() * 8) == 0) {
    return range.high;
  }
  std::uint64_t address = range.low;
  for (const std::uint64_t entry : entries) {
    if (is_touched(entry)) {
      if (found.empty() || found.back().high != address) found.push_back({address, address});
      found.back().high += page_;
    }
    address += page_;
  }
  return address;
}

}  // namespace fiberscope::inspect
