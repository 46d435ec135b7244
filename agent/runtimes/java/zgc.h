/* zgc.h: ZGC's references, whose colour bits tell whether the object may have moved since they were written, and its
 * tables of where to. Signal-safe; any reference may be junk.
 *
 *     table[offset in the heap / 2 MiB] --> a page's forwarding, followed by a hash table of (old place, new place)
 */
#pragma once

#include "agent/runtimes/java/layout.h"

#pragma GCC visibility push(hidden)

/* The rest need a true answer first. */
bool java_z_learn(void);
uintptr_t java_z_address(uintptr_t reference);
bool java_z_is_stale(uintptr_t reference);
/* Changes when the colours change their meaning. */
uint64_t java_z_phase(void);

/* java_z_follow needs a true answer first. */
bool java_z_find_forwarding(void);
/* Where the object is now. */
uintptr_t java_z_follow(struct prober *prober, uintptr_t reference);

#pragma GCC visibility pop
