#pragma once

#include "agent/arch/x86_64/walk.h"

enum { DWARF_FP = 6, DWARF_SP = 7, DWARF_SPARE = 3, BYTES_PUSHED_BY_CALL = 8, SIGNAL_CONTEXT_OFFSET = 0 };
#define CODE_ADDRESS_MASK UINTPTR_MAX
/* mov rax, 15; syscall */
static const uint8_t SIGRETURN_CODE[] = {0x48, 0xc7, 0xc0, 0x0f, 0x00, 0x00, 0x00, 0x0f, 0x05};

static inline bool code_follows_call(struct prober *prober, uintptr_t address) {
    return x86_follows_call(prober, address);
}

static inline bool code_infer_rule(struct code_walk *walk, struct prober *prober, uintptr_t pc, bool after_call,
                                   struct rule *rule) {
    return x86_infer_rule(walk, prober, pc, after_call, rule);
}

static inline bool code_infer_fp(struct code_walk *walk, struct prober *prober, uintptr_t start, uintptr_t pc,
                                 int64_t *distance) {
    return x86_infer_fp(walk, prober, start, pc, distance);
}

static inline uintptr_t code_caller_of_vfork(struct prober *prober, const struct registers *now) {
    return x86_caller_of_vfork(prober, now);
}
