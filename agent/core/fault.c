#include "agent/core/fault.h"

#include <link.h>

#include "agent/arch/contexts.h"
#include "agent/core/resend.h"
#include "agent/core/thread.h"

enum {
    NEAR_STACK_POINTER = 64 * 1024, /* a fault this near is a stack that has run out */
    DEEPEST_READ = 16 * 1024,       /* no read of the app's memory has more stack than this */
};

__thread uint8_t work_place;
__thread void **work_way_out;

#pragma GCC visibility push(hidden)
extern const char __ehdr_start[], _end[], __start_podprof_arguments[], __stop_podprof_arguments[];
#pragma GCC visibility pop

static bool is_between(uintptr_t address, const char *start, const char *end) {
    return address >= (uintptr_t)start && address < (uintptr_t)end;
}

static bool is_in_agent(uintptr_t pc) {
    return is_between(pc, __ehdr_start, _end);
}

static void write_down(enum fault_place place, struct fault fault) {
    struct segment *segment = agent_segment_for_last_words();
    if (!segment)
        return;
    struct timespec now = {0};
    system_call(SYS_clock_gettime, CLOCK_REALTIME, &now);
    fault.second = now.tv_sec;
    memcpy(&segment->header.fault, &fault, sizeof fault);
    segment->header.fault.place = place;
}

long fault_unblock(uint64_t *mask_before) {
    static const uint64_t faults = FAULT_SIGNALS;
    return system_call(SYS_rt_sigprocmask, SIG_UNBLOCK, &faults, mask_before, sizeof faults);
}

void fault_note_refusal(void) {
    static _Atomic bool has_been_refused;
    struct segment *segment = agent_process.segment;
    if (!segment)
        return;
    agent_report("the app has a seccomp filter that the agent did not see being installed, and that refuses its "
                 "calls; set PODPROF_DISABLE=1 for this program");
    bool has_survived = atomic_exchange(&has_been_refused, true);
    /* With no system call, as that would be refused too. */
    struct fault fault = {.signal = SIGSYS, .second = agent_clock(CLOCK_REALTIME_COARSE) / 1000000000};
    memcpy(&segment->header.fault, &fault, sizeof fault);
    segment->header.fault.place = has_survived ? FAULT_NONE : FAULT_IN_HANDLER;
}

/* ---- A read that went wrong: memory can be unmapped between its probe and its use ---- */

__attribute__((noinline)) static void take_way_out(void *way_out) {
    __builtin_longjmp(way_out, 1);
}

/* Only once: on a stack that has run out, the way out faults as well, and that fault is the app's. */
static void send_out(ucontext_t *context) {
    context_go_to(context, take_way_out, work_way_out);
    work_way_out = NULL;
}

/* A hook can be interrupted by a handler of the app's, whose own faults must stay its own. */
static bool is_failed_read(const siginfo_t *info, const ucontext_t *context) {
    struct registers at = registers_of_context(context);
    bool is_inside = work_way_out && (uintptr_t)work_way_out - at.sp < DEEPEST_READ;
    if (!is_inside || (info->si_signo != SIGSEGV && info->si_signo != SIGBUS))
        return false;
    return work_place != FAULT_IN_HOOK || is_in_agent(at.pc) ||
           is_in_agent(context_caller_of_leaf(context, &(struct prober){0}));
}

/* ---- Whose fault it is ---- */

static bool is_out_of_stack(const siginfo_t *info, struct registers at) {
    return info->si_signo == SIGSEGV && (uintptr_t)info->si_addr - at.sp + NEAR_STACK_POINTER < 2 * NEAR_STACK_POINTER;
}

/* A hook runs on the app's stack, follows its pointers and calls its libc, so only our own instructions count there. */
static enum fault_place place_of(const siginfo_t *info, struct registers at) {
    if (work_place != FAULT_NONE && work_place != FAULT_IN_HOOK)
        return work_place;
    bool is_apps = !is_in_agent(at.pc) || is_out_of_stack(info, at) ||
                   is_between(at.pc, __start_podprof_arguments, __stop_podprof_arguments);
    return is_apps ? FAULT_NONE : FAULT_IN_HOOK;
}

/* Then one that somebody sends may be one that the app is blocking. */
static bool has_unblocked_faults(void) {
    if (work_place == FAULT_IN_HOOK)
        return thread_self && thread_self->believes_blocked;
    return work_place == FAULT_IN_HANDLER || work_place == FAULT_IN_HELPER;
}

bool fault_examine(const siginfo_t *info, ucontext_t *context) {
    bool was_sent = info->si_code <= 0;
    if (was_sent && has_unblocked_faults()) {
        resend_and_block(info, context);
        return true;
    }
    if (was_sent)
        return false;
    if (is_failed_read(info, context)) {
        send_out(context);
        return true;
    }
    struct registers at = registers_of_context(context);
    enum fault_place place = place_of(info, at);
    if (place != FAULT_NONE)
        write_down(place, (struct fault){.signal = info->si_signo,
                                         .code = info->si_code,
                                         .offset = is_in_agent(at.pc) ? at.pc - (uintptr_t)__ehdr_start : 0,
                                         .address = (uintptr_t)info->si_addr});
    return false;
}
