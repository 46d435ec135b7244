/* thread_life.h: takes each of the app's threads from its creation to its end, and tells the signals, the samplers
 * and the runtime at each step. */
#pragma once

#include "agent/core/thread.h"

#pragma GCC visibility push(hidden)

/* Takes a block for a thread that the caller is about to create. NULL if there is none. */
struct thread *thread_reserve(void *(*routine)(void *), void *argument);
/* Gives it back, if the thread could not be created. */
void thread_unreserve(struct thread *thread);
/* Runs on the new thread, whose end libc will then report. `starter` is the libc code that runs it. */
void thread_begin(struct thread *thread, struct registers starter);
/* For a thread that is about to end without libc's destructors. */
void thread_end_now(void);

/* Begins the process's first thread, which is the caller. */
void threads_start(void);
/* Begins the one thread of a fork's child again. */
void threads_forked(void);

/* After a thread has been given that name. `pointer` is its pthread_t, or 0 for the caller. */
void thread_renamed(uintptr_t pointer, const char *name);

#pragma GCC visibility pop
