/* containers.h: finds virtual threads where the JDK lists them for its thread dumps. Only for the helper thread.
 *
 *     the root container -------------------------------> set of threads
 *     the registry --weak--> an executor or a pool -----> set of threads
 *     any thread ----------> its structured scopes -----> set of threads
 *
 * Each set is a ConcurrentHashMap, which is read as its own readers do: with no lock. */
#pragma once

#include "agent/runtimes/java/lottery.h"
#include "agent/runtimes/java/references.h"

#pragma GCC visibility push(hidden)

/* Whether the app has made a virtual thread yet. `boot_class` is any class of the JDK's own loader. */
bool java_has_virtual_threads(uintptr_t boot_class);

/* Draws up to `most` virtual threads, as their Continuation objects, each with the number that it stands for. The
 * result lasts until the next call, and holds for the present era of the heap. */
const struct lottery *java_draw_virtual_threads(unsigned most, uint64_t seed);

/* Whether a drawn object is still at that address. */
bool java_is_continuation(struct prober *prober, uintptr_t object);

#pragma GCC visibility pop
