/* thread_names.h: the different names that a process's threads have had, once folded, and the label for each. A name in
 * the segment is never freed, so there is a limit. Signal-safe. */
#pragma once

#include "contract/protocol.h"

#pragma GCC visibility push(hidden)

/* `program` is the name that a thread has until it is given one. */
uint8_t thread_name_id(const char *name, const char *program);
/* The frame that labels a sample, or 0. `generation` is not 0, and changes with the segment. */
uint64_t thread_name_label(uint8_t id, struct segment *segment, uint32_t generation);

#pragma GCC visibility pop
