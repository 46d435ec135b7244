/* live_heap.h: reads the sampled allocations that a process still holds, or held when it died. */
#pragma once

#include "sidecar/profiling/process.h"

typedef void heap_visitor(void *context, uint64_t bytes, uint32_t objects, const uint64_t *frames, unsigned depth);
/* Returns how many bytes of the segment it read. */
size_t live_heap_read(const struct process *process, heap_visitor *visit, void *context);
