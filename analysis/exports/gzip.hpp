// Compresses on the way to an Output.
#pragma once

#define ZLIB_CONST
#include <zlib.h>

#include "analysis/text.hpp"

namespace fiberscope {

class Gzip {
 public:
  explicit Gzip(Output& out);
  Gzip(const Gzip&) = delete;
  Gzip& operator=(const Gzip&) = delete;
  ~Gzip() { deflateEnd(&stream_); }

  void write(std::string_view bytes) { compress(bytes, Z_NO_FLUSH); }
  void finish() { compress({}, Z_FINISH); }

 private:
  void compress(std::string_view bytes, int flush);

  Output& out_;
  z_stream stream_{};
};

}  // namespace fiberscope
