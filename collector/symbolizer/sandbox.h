/* sandbox.h: takes from this process all that a debug file could turn against the collector. Afterwards it can use the
 * descriptors that it has, allocate within a limit, and fork children that cannot. It can open no file or socket, and
 * can neither signal nor trace another process. */
#pragma once

#include "common/error.h"

MUST_USE bool sandbox_enter(struct error *err);
