// Chooses the file for the processor that this is built for.
#pragma once

#include "scheduler_hooks/x86_64.hpp"
