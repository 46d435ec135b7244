#include "agent/core/seccomp_filter.h"

#include <linux/audit.h>
#include <linux/seccomp.h>
#include <stddef.h>

#include "agent/unwind/memory.h"

static bool passes_test(uint16_t code, uint32_t value, uint32_t operand) {
    return BPF_OP(code) == BPF_JEQ   ? value == operand
           : BPF_OP(code) == BPF_JGT ? value > operand
           : BPF_OP(code) == BPF_JGE ? value >= operand
                                     : value & operand;
}

/* Runs the filter on a call with no arguments. An instruction that filters seldom have counts as a refusal. */
static bool allows(const struct sock_fprog *program, uint32_t number) {
#if defined(__x86_64__)
    const uint32_t machine = AUDIT_ARCH_X86_64;
#else
    const uint32_t machine = AUDIT_ARCH_AARCH64;
#endif
    uint32_t value = 0;
    for (size_t at = 0; at < program->len; at++) {
        struct sock_filter step = program->filter[at];
        uint32_t action = step.k & SECCOMP_RET_ACTION;
        if (step.code == (BPF_LD | BPF_W | BPF_ABS))
            value = step.k == offsetof(struct seccomp_data, nr)     ? number
                    : step.k == offsetof(struct seccomp_data, arch) ? machine
                                                                    : 0;
        else if (step.code == (BPF_ALU | BPF_AND | BPF_K))
            value &= step.k;
        else if (BPF_CLASS(step.code) == BPF_JMP && BPF_SRC(step.code) == BPF_K)
            at += BPF_OP(step.code) == BPF_JA ? step.k : passes_test(step.code, value, step.k) ? step.jt : step.jf;
        else
            return step.code == (BPF_RET | BPF_K) && (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG);
    }
    return true; /* the kernel will not take it */
}

bool seccomp_filter_is_dangerous(const struct sock_fprog *program) {
    struct prober prober = {0};
    if (!memory_readable(&prober, (uintptr_t)program, sizeof *program) ||
        !memory_readable(&prober, (uintptr_t)program->filter, program->len * sizeof *program->filter))
        return false;
    for (const struct sock_filter *step = program->filter; step < program->filter + program->len; step++) {
        uint32_t action = step->k & SECCOMP_RET_ACTION;
        if (BPF_CLASS(step->code) == BPF_RET && (action == SECCOMP_RET_KILL_THREAD || action == SECCOMP_RET_TRAP))
            return true;
    }
    /* Without the first our handler cannot return, and without the second it cannot test an address. */
    return !(allows(program, SYS_rt_sigreturn) && allows(program, SYS_rt_sigprocmask));
}
