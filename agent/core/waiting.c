#include "agent/core/waiting.h"

#include "agent/unwind/memory.h"

struct waiting waiting;

HOT bool wait_is_under_way(struct segment *segment, uintptr_t sp) {
    if (!waiting.is_announced)
        return false;
    bool has_jumped_out = sp > waiting.sp;
    if (has_jumped_out)
        wait_close(segment);
    return wait_is_open(segment);
}
