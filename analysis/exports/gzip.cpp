#include "gzip.hpp"

#include <array>
#include <new>

namespace fiberscope {

Gzip::Gzip(Output& out) : out_(out) {
  // zlib writes gzip in place of its own format if this is added to the window bits.
  constexpr int kWithGzipHeader = 16;
  if (deflateInit2(&stream_, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + kWithGzipHeader, MAX_MEM_LEVEL,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
}

void Gzip::compress(std::string_view bytes, int flush) {
  stream_.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream_.avail_in = static_cast<uInt>(bytes.size());
  std::array<char, 65536> block;
  do {
    stream_.next_out = reinterpret_cast<Bytef*>(block.data());
    stream_.avail_out = block.size();
    deflate(&stream_, flush);
    out_.write({block.data(), block.size() - stream_.avail_out});
  } while (stream_.avail_out == 0);
}

}  // namespace fiberscope
