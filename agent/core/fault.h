/* fault.h: what becomes of a fault in the agent's own work. One in the reading of the app's memory costs only that
 * sample. Any other takes its course, once it has been written down for the sidecar's fuse. Signal-safe.
 *
 *   a fault --> handlers.c --> fault_examine --+-- in a read that has a way out --> the thread takes that
 *                                              +-- ours: header.fault is filled --.
 *                                              '-- the app's ---------------------+-> its handler, or the default */
#pragma once

#include "agent/core/agent.h"
#include "agent/core/signal_mask.h"

#pragma GCC visibility push(hidden)

/* Those that come again if their handler returns. */
#define FAULT_SIGNALS (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE))

/* What a thread is doing for the agent. */
struct work {
    enum fault_place place;
    void **way_out; /* a buffer of __builtin_setjmp, while the app's memory is being read */
    _Atomic uint16_t *call_mark;
};
extern __thread uint8_t work_place; /* a fault_place. Thread-local bytes come out of every stack, so they are few */
extern __thread void **work_way_out;

/* Returns the work that this interrupts, which work_end takes. `thread` is its index, or any number. */
static inline struct work work_begin(enum fault_place place, unsigned thread) {
    struct work before = {work_place, work_way_out, system_call_mark};
    struct segment *segment = agent_process.segment;
    work_place = place;
    work_way_out = NULL;
    system_call_mark = segment ? &segment->header.calls[thread % CALL_MARKS] : NULL;
    atomic_signal_fence(memory_order_seq_cst);
    return before;
}

static inline void work_end(struct work before) {
    atomic_signal_fence(memory_order_seq_cst);
    work_place = before.place;
    work_way_out = before.way_out;
    system_call_mark = before.call_mark;
}

/* Before a function that follows a pointer from the app's arguments. A fault there is the app's. */
#ifdef __clang__
#define FOLLOWS_ARGUMENT __attribute__((noinline, optnone, section("podprof_arguments")))
#else /* with noinline alone, the read is moved out to the caller */
#define FOLLOWS_ARGUMENT __attribute__((noipa, section("podprof_arguments")))
#endif

/* Lets this thread's faults reach fault_examine, though the app has blocked them. Returns 0, or a negative
 * errno. `mask_before` may be NULL. */
long fault_unblock(uint64_t *mask_before);
/* The signal handler's first call was refused, so its return may be too, which is fatal. */
void fault_note_refusal(void);

/* True if the signal has been dealt with, and its handler is to return at once. */
bool fault_examine(const siginfo_t *info, ucontext_t *context);

#pragma GCC visibility pop
