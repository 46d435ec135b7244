#include "agent/core/seccomp_filter.h"

#include <linux/seccomp.h>
#include <stddef.h>

#include "agent/arch/abi.h"
#include "agent/unwind/memory.h"

/* How many instructions a jump skips. */
static uint32_t jump_distance(struct sock_filter step, uint32_t value) {
    switch (BPF_OP(step.code)) {
    case BPF_JA:
        return step.k;
    case BPF_JEQ:
        return value == step.k ? step.jt : step.jf;
    case BPF_JGT:
        return value > step.k ? step.jt : step.jf;
    case BPF_JGE:
        return value >= step.k ? step.jt : step.jf;
    default:
        return value & step.k ? step.jt : step.jf;
    }
}

/* A word of the struct seccomp_data of a call with no arguments. */
static uint32_t word_of_call(uint32_t offset, uint32_t number) {
    if (offset == offsetof(struct seccomp_data, nr))
        return number;
    return offset == offsetof(struct seccomp_data, arch) ? SECCOMP_MACHINE : 0;
}

static bool lets_through(struct sock_filter step) {
    uint32_t action = step.k & SECCOMP_RET_ACTION;
    return step.code == (BPF_RET | BPF_K) && (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG);
}

/* SECCOMP_RET_ACTION lacks the bit that tells killing the process from killing the thread, so this finds both. */
static bool kills(struct sock_filter step) {
    uint32_t action = step.k & SECCOMP_RET_ACTION;
    return BPF_CLASS(step.code) == BPF_RET && (action == SECCOMP_RET_KILL_THREAD || action == SECCOMP_RET_TRAP);
}

/* Runs the filter on a call. An instruction that filters seldom have counts as a refusal. */
static bool allows(const struct sock_fprog *program, uint32_t number) {
    uint32_t value = 0;
    for (size_t at = 0; at < program->len; at++) {
        struct sock_filter step = program->filter[at];
        if (step.code == (BPF_LD | BPF_W | BPF_ABS))
            value = word_of_call(step.k, number);
        else if (step.code == (BPF_ALU | BPF_AND | BPF_K))
            value &= step.k;
        else if (BPF_CLASS(step.code) == BPF_JMP && BPF_SRC(step.code) == BPF_K)
            at += jump_distance(step, value);
        else
            return lets_through(step);
    }
    return true; /* the kernel will not take it */
}

bool seccomp_filter_is_dangerous(const struct sock_fprog *program) {
    struct prober prober = {0};
    if (!memory_readable(&prober, (uintptr_t)program, sizeof *program) ||
        !memory_readable(&prober, (uintptr_t)program->filter, program->len * sizeof *program->filter))
        return false;
    for (size_t at = 0; at < program->len; at++)
        if (kills(program->filter[at]))
            return true;
    /* Without the first our handler cannot return, and without the second it cannot test an address. */
    return !(allows(program, SYS_rt_sigreturn) && allows(program, SYS_rt_sigprocmask));
}
