#pragma once

#include <signal.h>

enum {
    DWARF_FP = 29,
    DWARF_SP = 31,
    DWARF_SPARE = 19,
    BYTES_PUSHED_BY_CALL = 0,
    SIGNAL_CONTEXT_OFFSET = sizeof(siginfo_t)
};
#define CODE_ADDRESS_MASK ((UINT64_C(1) << 48) - 1) /* pointer authentication signs the bits above */
/* mov x8, 139; svc 0 */
static const uint8_t SIGRETURN_CODE[] = {0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4};

/* No code is followed here, but others borrow the space. */
struct code_walk {
    uintptr_t room[768];
};

static inline bool code_follows_call(struct prober *prober, uintptr_t address) {
    uint32_t before;
    if (address % sizeof before || !memory_read(prober, address - sizeof before, &before, sizeof before))
        return false;
    bool is_bl = before >> 26 == 0x25, is_blr = (before & 0xfeff0000) == 0xd63f0000;
    return is_bl || is_blr;
}

static inline bool code_infer_rule(struct code_walk *walk, struct prober *prober, uintptr_t pc, bool after_call,
                                   struct rule *rule) {
    (void)walk, (void)prober, (void)pc, (void)after_call, (void)rule;
    return false;
}

/* The frame record is at the bottom of the frame, unless there is alloca. */
static inline bool code_infer_fp(struct code_walk *walk, struct prober *prober, uintptr_t start, uintptr_t pc,
                                 int64_t *distance) {
    (void)walk, (void)prober, (void)start, (void)pc;
    *distance = 0;
    return true;
}

/* Here vfork is a leaf like any other. */
static inline uintptr_t code_caller_of_vfork(struct prober *prober, const struct registers *now) {
    (void)prober, (void)now;
    return 0;
}
