#include <cstdio>

#include "analysis/text.hpp"
#include "command_line.hpp"
#include "failure.hpp"

int main(int argc, char** argv) {
  using namespace fiberscope;
  try {
    return run_command_line({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "fiberscope: %s\n", printable(error.what()).c_str());
    const auto* failure = dynamic_cast<const Failure*>(&error);
    return failure != nullptr ? failure->status() : Failure::kGeneral;
  }
}
