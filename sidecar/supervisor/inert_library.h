/* inert_library.h: a shared library that does nothing, for a container whose LD_PRELOAD must go on naming a file. It
 * takes nothing from the agent, so no fault there can be in it: it has no code, symbols, relocations or needs. */
#pragma once

#include "common/error.h"

/* For the architecture of this program. */
MUST_USE bool inert_library_write(const char *path, struct error *err);
