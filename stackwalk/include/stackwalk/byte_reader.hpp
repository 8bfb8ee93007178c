// A cursor over unwind tables, which are untrusted: a read past the end gives zero and makes
// ok() false for good. Async-signal-safe.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace fiberscope {

class ByteReader {
 public:
  ByteReader() = default;
  // `address` is where the first byte lies in the program, which a copy of the bytes does not.
  ByteReader(std::span<const std::uint8_t> bytes, std::uintptr_t address) noexcept
      : bytes_(bytes), address_(address) {}

  [[nodiscard]] bool ok() const noexcept { return ok_; }
  [[nodiscard]] bool empty() const noexcept { return bytes_.empty(); }
  [[nodiscard]] std::size_t size() const noexcept { return bytes_.size(); }
  [[nodiscard]] std::uintptr_t address() const noexcept { return address_; }
  [[nodiscard]] std::span<const std::uint8_t> rest() const noexcept { return bytes_; }

  void fail() noexcept {
    ok_ = false;
    bytes_ = {};
  }

  ByteReader take(std::uint64_t count) noexcept {
    if (count > bytes_.size()) fail();
    if (!ok_) return *this;
    const ByteReader taken(bytes_.first(count), address_);
    bytes_ = bytes_.subspan(count);
    address_ += count;
    return taken;
  }

  // A reader that starts at `address` and ends where this one does.
  [[nodiscard]] ByteReader from(std::uintptr_t address) const noexcept {
    ByteReader moved = *this;
    moved.take(address - address_);
    return moved;
  }

  template <typename T>
  T fixed() noexcept {
    T value{};
    const ByteReader taken = take(sizeof value);
    if (ok_) std::memcpy(&value, taken.bytes_.data(), sizeof value);
    return value;
  }

  // Sign-extends when T is signed.
  template <typename T>
  std::uint64_t widened() noexcept {
    return static_cast<std::uint64_t>(static_cast<std::int64_t>(fixed<T>()));
  }

  std::uint8_t byte() noexcept { return fixed<std::uint8_t>(); }
  std::uint64_t uleb() noexcept { return leb(false); }
  // Two's complement, so that arithmetic on hostile values wraps instead of overflowing.
  std::uint64_t sleb() noexcept { return leb(true); }

 private:
  // LEB128: seven bits a byte, lowest first. The top bit says that another byte follows, and the
  // next one down, in the last byte, is the sign.
  std::uint64_t leb(bool is_signed) noexcept {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64;) {
      const std::uint8_t part = byte();
      value |= std::uint64_t{part & 0x7fU} << shift;
      shift += 7;
      if ((part & 0x80U) != 0) continue;
      if (is_signed && shift < 64 && (part & 0x40U) != 0) value |= ~std::uint64_t{0} << shift;
      return value;
    }
    fail();
    return 0;
  }

  std::span<const std::uint8_t> bytes_;
  std::uintptr_t address_ = 0;
  bool ok_ = true;
};

}  // namespace fiberscope
