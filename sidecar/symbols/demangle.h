/* demangle.h: turns a linker's name into the one that its author wrote. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Longer results end in "...". */
enum { DEMANGLED_MAX_BYTES = 1024 };

/* Writes a C++ or Rust name with no parameters or hash, or else a copy. Suffixes that change from build to build,
 * such as ".isra.0", are left off. False if the name took too long, as only a crafted one does. */
bool symbol_demangle(const char *name, char out[DEMANGLED_MAX_BYTES]);
