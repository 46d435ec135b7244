/* thread.h: what the agent keeps for each of the app's threads. A block is reused but never unmapped. */
#pragma once

#include <signal.h>

#include "agent/core/stack.h"

#pragma GCC visibility push(hidden)

enum thread_state { THREAD_FREE, THREAD_STARTING, THREAD_LIVE, THREAD_INSPECTED /* it may not end just now */ };

struct thread {
    _Atomic uint32_t state;
    uint16_t index;
    int tid;
    uintptr_t pointer; /* pthread_self() */
    uint64_t random;
    struct stack_bounds bounds;
    stack_t signal_stack;
    void *(*routine)(void *);
    void *argument;
    struct thread *next_free;
    void *runtime_data[4]; /* zero when the thread starts */

    struct cpu_timer {
        int id;
        bool exists;
        unsigned holds; /* enum cpu_hold */
        int64_t period, stretch_start, point, first_tick_by, held_since;
    } timer;

    struct watch { /* the helper's */
        int tid;
        enum record_type state;
        int64_t cpu_time;
    } watch;

    bool believes_blocked; /* the app blocked our signal along with all the others, and we left it open */
    uintptr_t in_hook;     /* while `hook_stack` is in use, the stack pointer of its user */
    struct stack hook_stack, handler_stack;
};

/* NULL before the agent starts, in its helper, past MAX_THREADS, and once the thread is ending. */
extern __thread struct thread *thread_self;

/* Takes a block for a thread that is about to be created. NULL if there is none. */
struct thread *thread_reserve(void);
void thread_unreserve(struct thread *thread);
/* Runs on the new thread. `entry` is its stack pointer. */
void thread_begin(struct thread *thread, uintptr_t entry);
/* For a thread that is about to end without libc's destructors. */
void thread_end_now(void);
void threads_start(void);
void threads_forked(void);

/* Threads that are starting or running. */
unsigned threads_alive(void);
/* For indexes below threads_ever(); may be NULL. */
struct thread *thread_at(unsigned index);
unsigned threads_ever(void);

/* Keeps another thread from ending, and so its stack from going, until thread_let_go. False if it is not live. */
bool thread_hold(struct thread *thread);
void thread_let_go(struct thread *thread);

static inline uint64_t thread_random(struct thread *thread) {
    thread->random += 0xa0761d6478bd642fU;
    __uint128_t product = (__uint128_t)thread->random * (thread->random ^ 0xe7037ed1a0b428dbU);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline clockid_t thread_cpu_clock(const struct thread *thread) {
    return (clockid_t)(~(unsigned)thread->tid << 3 | 6);
}

#pragma GCC visibility pop
