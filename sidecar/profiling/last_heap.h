/* last_heap.h: the heap profile that a killed process leaves behind, which nobody has asked for. */
#pragma once

#include "sidecar/profiling/container.h"

/* Notices a kill for lack of memory. Call now and then, and at once when a process has ended: the count goes with the
 * container. */
void last_heap_look_for_oom_kill(struct container *container);
/* For a member that has just ended, and is still the container's. It sends nothing after an orderly end. */
void last_heap_send(struct container *container, struct member *member);
