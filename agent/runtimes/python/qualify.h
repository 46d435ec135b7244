/* qualify.h: finds `Class.method` in 3.9 and 3.10, where a code object knows only `method` and a frame does not know
 * its function. Signal-safe. */
#pragma once

#include "agent/runtimes/python/frames.h"

#pragma GCC visibility push(hidden)

/* The search follows pointers that the frame does not keep alive, so no other thread may be freeing objects. */
bool python_may_qualify(const struct reader *reader);
/* The qualified name of a function or generator that runs the frame's code, or 0. `name` is the code's own string. */
uintptr_t python_qualified_name(struct reader *reader, const struct python_frame *frame, uintptr_t name);

#pragma GCC visibility pop
