// Writes the made-up recordings that the exports and the viewer are tested with.
#include "made_up.hpp"

int main(int argc, char** argv) {
  using namespace fiberscope::test;
  if (argc != 2) return 2;
  const std::string folder = argv[1];
  save_server(folder + "/server.fscope");
  save_traced(folder + "/traced.fscope");
  save_annotated(folder + "/annotated.fscope");
  save_annotated(folder + "/window.fscope", Part::kSecond);
  save_awkward_names(folder + "/awkward.fscope");
}
