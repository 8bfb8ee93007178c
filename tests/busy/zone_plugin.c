// Built twice, with a ZONE of the same length, so that one's literal lies where the other's did.
#include <fiberscope/markers.h>

#include "switches/work.h"

void work(void) {
  fiberscope_zone_enter(ZONE);
  compute_for(150000);
  fiberscope_zone_leave();
}
