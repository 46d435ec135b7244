/* walk.h: learns a frame's layout by following the instructions, where unwind data is missing (musl's libc has
 * almost none) or is not enough. Searching the stack for likely return addresses would find stale ones. Signal-safe. */
#pragma once

#include "agent/arch/registers.h"
#include "agent/unwind/memory.h"
#include "agent/unwind/rule.h"

enum { WALK_MAX_PATHS = 192 };

struct code_walk {
    unsigned count;
    struct x86_path {
        uintptr_t at;
        int32_t sp, fp, saved_fp, call_sp; /* relative to `base` */
        uint8_t base;                      /* RULE_SP or RULE_FP: that register, as it was where the walk began */
        uint8_t facts;
    } paths[WALK_MAX_PATHS];
};

/* These serve agent/arch/native_frames.h. The first follows the code from `pc` to a return, and the second from the
 * function's start to `pc`. */
bool x86_infer_rule(struct code_walk *walk, struct prober *prober, uintptr_t pc, bool after_call, struct rule *rule);
bool x86_infer_fp(struct code_walk *walk, struct prober *prober, uintptr_t start, uintptr_t pc, int64_t *distance);
bool x86_follows_call(struct prober *prober, uintptr_t address);
uintptr_t x86_caller_of_vfork(struct prober *prober, const struct registers *now);
