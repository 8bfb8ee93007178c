// Groups of rows about a busy server.
#pragma once

namespace bench {

void shares_of_calls();
void calls_cut_short();
void saturation();
void listener_time();
void stack_of_adapters();

}  // namespace bench
