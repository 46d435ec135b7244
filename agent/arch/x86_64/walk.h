/* walk.h: learns a frame's layout by following the instructions, where unwind data is missing (musl's libc has
 * almost none) or is not enough. Searching the stack for likely return addresses would find stale ones. Signal-safe. */
#pragma once

#include "agent/unwind/memory.h"
#include "agent/unwind/rule.h"

enum { WALK_MAX_PATHS = 192 };

/* Working space, which is too large for a small stack. */
struct x86_walk {
    unsigned count;
    struct x86_path {
        uintptr_t at;
        int32_t sp, fp, saved_fp, call_sp; /* relative to `base` */
        uint8_t base, facts;
    } paths[WALK_MAX_PATHS];
};

/* Follows the code from `pc` to a return. `after_call` says that pc follows a call by the rules of the ABI. On failure
 * `rule` is left as it was. */
bool x86_infer_rule(struct x86_walk *walk, struct prober *prober, uintptr_t pc, bool after_call, struct rule *rule);

/* Follows it from the function's start to `pc`, for FP minus SP there: the kernel gives a blocked thread's SP alone.
 * `start` is 0 if it is not known. */
bool x86_infer_fp(struct x86_walk *walk, struct prober *prober, uintptr_t start, uintptr_t pc, int64_t *distance);

bool x86_follows_call(struct prober *prober, uintptr_t address);
