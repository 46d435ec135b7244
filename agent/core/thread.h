/* thread.h: the block that the agent keeps for each of the app's threads, and the list of those blocks. A block is
 * reused but never unmapped, so a pointer to one is always safe to read. thread_life.h takes a thread through them.
 *
 *   one mapping:  | guard | the signal stack | struct thread |
 */
#pragma once

#include <signal.h>

#include "agent/core/stack.h"

#pragma GCC visibility push(hidden)

/*   FREE --> CHANGING --> LIVE <--> INSPECTED
 *     ^-------'    ^-------'                     */
enum thread_state {
    THREAD_FREE,
    THREAD_CHANGING, /* it is starting or ending */
    THREAD_LIVE,
    THREAD_INSPECTED, /* the helper is reading it, so it may not end just now */
};

struct thread {
    _Atomic uint32_t state;
    uint16_t index; /* its place in the list, and its number in records */
    uint8_t name;   /* from thread_names.h */
    int tid;
    uintptr_t pointer; /* pthread_self() */
    uint64_t random;
    struct stack_bounds bounds;

    /* These share a cache line, as every signal reads them. */
    uint64_t timer_data[6]; /* the CPU sampler's own; zero when the thread begins, and after a fork */
    unsigned signal_holds;  /* enum signal_hold: why the thread must get no signal for now */
    bool believes_blocked;  /* the app blocked our signal along with all the others, and we left it open */
    _Atomic bool is_in_handler;

    uint32_t page_faults; /* when the heap last asked */
    stack_t signal_stack;
    void *(*routine)(void *); /* what the app started it with; NULL for the first thread */
    void *argument;
    struct registers starter; /* of the libc code that calls `routine`, whose frame lasts as long as the thread */
    struct thread *next_free;
    void *runtime_data[4]; /* the runtime's own; zero when the thread begins */

    void *exec_room; /* follow.c's, which the block keeps for its next thread too; or NULL */
    size_t exec_room_size;

    uintptr_t in_hook; /* while `hook_stack` is in use, the stack pointer of its user */
    struct stack hook_stack, handler_stack;
};

/* NULL before the agent starts, in its helper, past MAX_THREADS, and once the thread is ending. */
extern __thread struct thread *thread_self;

size_t thread_block_bytes(void);
/* A block in THREAD_CHANGING, which counts as alive. NULL if there is none. */
struct thread *thread_take_block(void);
/* Returns how many are still alive. */
unsigned thread_free_block(struct thread *thread);
/* In the child of a fork: frees every block but the caller's. */
void threads_free_others(void);

/* Threads that are starting or running. */
unsigned threads_alive(void);
/* For indexes below threads_ever(). */
struct thread *thread_at(unsigned index);
unsigned threads_ever(void);

/* Keeps another thread from ending, and so its stack from going, until thread_let_go. False if it is not live. */
bool thread_hold(struct thread *thread);
void thread_let_go(struct thread *thread);
/* For a thread that is ending: waits until nobody holds it, and lets nobody do so again. */
void thread_retire(struct thread *thread);

/* Spreads a number, such as the time, over all 64 bits. */
static inline uint64_t scramble(uint64_t number) {
    return number * 0x9e3779b97f4a7c15U;
}

static inline uint64_t thread_random(struct thread *thread) {
    thread->random += 0xa0761d6478bd642fU;
    __uint128_t product = (__uint128_t)thread->random * (thread->random ^ 0xe7037ed1a0b428dbU);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* What pthread_getcpuclockid would give: the kernel makes a clock's id from the thread's. */
static inline clockid_t thread_cpu_clock(const struct thread *thread) {
    enum { KIND_BITS = 3, OF_ONE_THREAD = 4, TIME_ON_A_CPU = 2 };
    return (clockid_t)(~(unsigned)thread->tid << KIND_BITS | OF_ONE_THREAD | TIME_ON_A_CPU);
}

#pragma GCC visibility pop
