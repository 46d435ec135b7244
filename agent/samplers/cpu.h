/* cpu.h: samples each thread by a timer on its own CPU clock. A thread that is not running gets no signal. */
#pragma once

#include "agent/core/thread.h"

#pragma GCC visibility push(hidden)

/* Ignored by default, so one that outlives our handler kills nothing. */
enum { CPU_SIGNAL = SIGURG };

/* Reasons for a thread to have no signal for now. */
enum cpu_hold { HOLD_SIGNAL_BLOCKED = 1, HOLD_SMALL_SIGNAL_STACK = 2 };

/* All of these are signal-safe, and run on the thread itself. */
void cpu_begin_thread(struct thread *thread);
void cpu_end_thread(struct thread *thread);
void cpu_set_hold(struct thread *thread, enum cpu_hold reason, bool held);
/* False if the signal is not from our timer. */
bool cpu_on_signal(const siginfo_t *info, ucontext_t *context);

/* Halves the rate of samples in a window, down to an eighth. */
void cpu_slow_down(void);
/* Disarms every thread's timer. */
void cpu_stop(void);

#pragma GCC visibility pop
