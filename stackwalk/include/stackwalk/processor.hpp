// Chooses the file for the processor that this is built for.
#pragma once

#include "stackwalk/x86_64.hpp"
