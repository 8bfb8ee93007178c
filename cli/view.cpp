#include "view.hpp"

namespace fiberscope {

void run_view(const Source&, const ViewRequest&) { throw UserError("this build has no viewer"); }

}  // namespace fiberscope
