/* signals.h: shares our signal with the app, which goes on seeing the handler, mask and signal stack that it set.
 * All of it is signal-safe. agent/hooks/signals.c brings the app's calls here. */
#pragma once

#include <string.h>

#include "agent/core/handlers.h"
#include "agent/core/thread.h"

#pragma GCC visibility push(hidden)

/* The others are fatal if they come while blocked. */
#define BLOCKABLE_SIGNALS (~(FAULT_SIGNALS | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS)))

/* Reasons for a thread to get no signal for now. */
enum signal_hold { HOLD_SIGNAL_BLOCKED = 1, HOLD_SMALL_SIGNAL_STACK = 2 };

/* ---- For the sampler that uses the signal ---- */

/* Installs the handler. It runs on the signal stack, with all signals blocked but faults. */
void signals_start(signal_handler *handler);
/* The handler calls this with any signal that is not from our timers. */
void signals_pass_on(siginfo_t *info, ucontext_t *context);

/* ---- For core. These run on the thread itself. ---- */

void signals_begin_thread(struct thread *thread);
void signals_end_thread(struct thread *thread);
/* Gives our signal back to the app, unless the app has a handler for it. Any thread. */
void signals_stop(void);
/* Sets the thread's real mask, and returns the one before. */
uint64_t signals_set_mask(uint64_t mask);
/* False where our signal is not in use, as under gVisor. Then no hook keeps `believes_blocked`. */
bool signals_follow_masks(void);

/* ---- For the hooks: the app's calls, with libc's arguments and results ---- */

typedef int mask_function(int how, const sigset_t *set, sigset_t *before);

int signals_change_action(int signal, const struct sigaction *action, struct sigaction *before);
int signals_change_mask(mask_function *next, int how, const sigset_t *set, sigset_t *before);
/* Before a longjmp that may be leaving a handler. */
void signals_before_jump(bool restores_mask);
/* After a sigaltstack that succeeded. */
void signals_stack_changed(const stack_t *stack, stack_t *before);

/* ---- libc's sets, as the kernel's masks ---- */

static inline uint64_t mask_of(const sigset_t *set) {
    uint64_t mask;
    memcpy(&mask, set, sizeof mask);
    return mask;
}

/* Leaves the rest of the set alone: the one in a signal's context has no more. */
static inline void mask_store(sigset_t *set, uint64_t mask) {
    memcpy(set, &mask, sizeof mask);
}

#pragma GCC visibility pop
