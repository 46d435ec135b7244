/* stubs.h: names the code that the VM generates for itself. Most intrinsics lie in a few large blobs, which only a
 * private list of the VM's tells apart. */
#pragma once

#include "agent/runtimes/java/code.h"

#pragma GCC visibility push(hidden)

/* Call once, when the VM has started. Until then a stub goes by its blob's name. */
void java_stubs_learn(void);
/* Signal-safe. */
uint64_t java_stub_frame(struct java_reader *reader, const struct java_blob *blob, uintptr_t pc);

#pragma GCC visibility pop
