/* Runs the filter on the call. At a test of something unknown it goes both ways. */
#include "agent/core/seccomp_filter.h"

#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>

#include "agent/arch/abi.h"

enum { MAX_OPEN_PATHS = 32, MAX_STEPS = 4 * BPF_MAXINSNS };

/* The next instruction, and the accumulator. Filters seldom use the other registers, which count as unknown. */
struct path {
    uint32_t at, value;
    bool is_known;
};

/* A word of struct seccomp_data, on a little-endian machine. */
static void load(struct path *path, uint32_t offset, const struct filter_call *call) {
    uint32_t argument = (offset - offsetof(struct seccomp_data, args)) / sizeof(uint64_t);
    path->is_known = true;
    if (offset == offsetof(struct seccomp_data, nr))
        path->value = call->number;
    else if (offset == offsetof(struct seccomp_data, arch))
        path->value = SECCOMP_MACHINE;
    else if (argument < FILTER_ARGUMENTS && call->known & 1U << argument)
        path->value = offset % sizeof(uint64_t) ? 0 : call->arguments[argument];
    else
        path->is_known = false;
}

static void compute(struct path *path, struct sock_filter step, const struct filter_call *call) {
    if (step.code == (BPF_LD | BPF_W | BPF_ABS))
        load(path, step.k, call);
    else if (step.code == (BPF_ALU | BPF_AND | BPF_K))
        *path = (struct path){path->at, path->value & step.k, path->is_known || step.k == 0};
    else if (BPF_CLASS(step.code) == BPF_LD || BPF_CLASS(step.code) == BPF_ALU || step.code == (BPF_MISC | BPF_TXA))
        path->is_known = false;
}

static bool passes_test(struct sock_filter step, uint32_t value) {
    switch (BPF_OP(step.code)) {
    case BPF_JEQ:
        return value == step.k;
    case BPF_JGT:
        return value > step.k;
    case BPF_JGE:
        return value >= step.k;
    default:
        return value & step.k;
    }
}

static enum filter_verdict verdict_of(struct sock_filter step) {
    if (step.code != (BPF_RET | BPF_K))
        return FILTER_KILLS;
    uint32_t action = step.k & SECCOMP_RET_ACTION_FULL;
    if (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG)
        return FILTER_ALLOWS;
    return action == SECCOMP_RET_ERRNO ? FILTER_REFUSES : FILTER_KILLS;
}

enum filter_verdict filter_judge(const struct sock_fprog *filter, const struct filter_call *call) {
    struct path paths[MAX_OPEN_PATHS] = {{.is_known = true}};
    enum filter_verdict worst = FILTER_ALLOWS;
    for (unsigned open = 1, steps = 0; open; steps++) {
        struct path *path = &paths[open - 1];
        if (path->at >= filter->len || steps == MAX_STEPS || open == MAX_OPEN_PATHS)
            return FILTER_KILLS;
        struct sock_filter step = filter->filter[path->at++];
        if (BPF_CLASS(step.code) == BPF_RET) {
            worst = verdict_of(step) > worst ? verdict_of(step) : worst;
            open--;
        } else if (BPF_CLASS(step.code) != BPF_JMP) {
            compute(path, step, call);
        } else if (BPF_OP(step.code) == BPF_JA) {
            path->at += step.k;
        } else if (path->is_known && BPF_SRC(step.code) == BPF_K) {
            path->at += passes_test(step, path->value) ? step.jt : step.jf;
        } else {
            paths[open] = *path;
            paths[open++].at += step.jt;
            path->at += step.jf;
        }
    }
    return worst;
}
