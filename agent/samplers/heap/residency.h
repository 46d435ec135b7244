/* residency.h: asks the kernel which pages of the process are in memory. It keeps one answer, so it needs the heap's
 * lock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

/* False under gVisor, which calls every page resident, and where a sandbox refuses the question. */
bool residency_is_told(void);
/* Before each walk, which goes upwards and ends by `end`. */
void residency_begin(uintptr_t end);
/* Negative if part of it is not mapped. `start` is that of a page. */
int64_t resident_bytes(uintptr_t start, uintptr_t end);

#pragma GCC visibility pop
