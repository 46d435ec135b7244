#include "agent/core/thread.h"

#include "agent/core/lock.h"
#include "agent/core/room.h"

/* The app's own SA_ONSTACK handlers run on the signal stack too, so it is roomy. Untouched pages are free. */
enum { GUARD_BYTES = 64 * 1024, SIGNAL_STACK_BYTES = 256 * 1024 };

enum { HOLD_POLL_NS = 100 * 1000 };

__thread struct thread *thread_self;

static struct thread *_Atomic blocks[MAX_THREADS];
static struct thread *free_blocks;
static _Atomic unsigned ever, alive;
static struct lock lock;

unsigned threads_alive(void) {
    return alive;
}

unsigned threads_ever(void) {
    return ever;
}

struct thread *thread_at(unsigned index) {
    return blocks[index];
}

size_t thread_block_bytes(void) {
    return GUARD_BYTES + SIGNAL_STACK_BYTES + sizeof(struct thread);
}

static struct thread *new_block(void) {
    char *memory = ever < MAX_THREADS ? room_map(thread_block_bytes()) : NULL;
    if (!memory) {
        agent_report("some threads are not profiled: there are more than 8192, or the app's limit on address space or "
                     "data (ulimit -v or -d) leaves the agent no more");
        return NULL;
    }
    system_call(SYS_mprotect, memory, GUARD_BYTES, PROT_NONE);
    struct thread *thread = (struct thread *)(memory + GUARD_BYTES + SIGNAL_STACK_BYTES);
    thread->signal_stack = (stack_t){.ss_sp = memory + GUARD_BYTES, .ss_size = SIGNAL_STACK_BYTES};
    thread->index = ever;
    blocks[ever] = thread;
    ever++;
    return thread;
}

struct thread *thread_take_block(void) {
    if (!lock_take(&lock)) {
        if (lock.abandoned)
            agent_report("new threads are not profiled, because the app stopped a thread inside the agent; restart it");
        return NULL;
    }
    struct thread *thread = free_blocks ? free_blocks : new_block();
    if (thread) {
        free_blocks = thread->next_free;
        thread->state = THREAD_CHANGING;
        alive++;
    }
    lock_release(&lock);
    return thread;
}

static void add_to_free_blocks(struct thread *thread) {
    thread->next_free = free_blocks;
    free_blocks = thread;
}

unsigned thread_free_block(struct thread *thread) {
    thread->state = THREAD_FREE;
    if (lock_take(&lock)) {
        add_to_free_blocks(thread);
        lock_release(&lock);
    }
    return --alive;
}

void threads_free_others(void) {
    lock = (struct lock){0};
    free_blocks = NULL;
    alive = thread_self ? 1 : 0;
    for (unsigned index = 0; index < ever; index++) {
        struct thread *thread = blocks[index];
        if (thread && thread != thread_self) {
            thread->state = THREAD_FREE;
            add_to_free_blocks(thread);
        }
    }
}

static bool leave_live_state(struct thread *thread, enum thread_state next) {
    uint32_t live = THREAD_LIVE;
    return atomic_compare_exchange_strong(&thread->state, &live, next);
}

bool thread_hold(struct thread *thread) {
    return leave_live_state(thread, THREAD_INSPECTED);
}

void thread_let_go(struct thread *thread) {
    thread->state = THREAD_LIVE;
}

void thread_retire(struct thread *thread) {
    while (!leave_live_state(thread, THREAD_CHANGING))
        futex_wait(&thread->state, THREAD_INSPECTED, HOLD_POLL_NS);
}
