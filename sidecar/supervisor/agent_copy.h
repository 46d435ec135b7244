/* agent_copy.h: fits a container's copy of libpodprof.so to its profile types. A hook that no type needs is taken out
 * of the symbol table, so the loader binds the app's calls straight to libc and they cost nothing. */
#pragma once

#include "common/buffer.h"

/* The copies for two sets of types are the same if this is. */
unsigned agent_copy_variant(unsigned types);
/* Changes the file's bytes in place. What it cannot read stays as it is. */
void agent_copy_trim(struct buffer *library, unsigned types);
