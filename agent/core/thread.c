#include "agent/core/thread.h"

#include <pthread.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "agent/core/helper.h"
#include "agent/core/link.h"
#include "agent/core/lock.h"
#include "agent/core/runtime.h"
#include "agent/core/signals.h"
#include "agent/samplers/cpu.h"
#include "agent/samplers/heap/heap.h"

/* The app's own SA_ONSTACK handlers run on the signal stack too, so it is roomy. Untouched pages are free. */
enum { GUARD_BYTES = 64 * 1024, SIGNAL_STACK_BYTES = 256 * 1024 };

enum { LIBC_START_BYTES = 64 }; /* what musl has on the stack when it calls main */

__thread struct thread *thread_self;

static struct thread *_Atomic blocks[MAX_THREADS];
static struct thread *free_blocks;
static _Atomic unsigned ever, alive;
static struct lock lock;

/* Before glibc 2.34 these are in libpthread, which is there by the time that a second thread is. */
static pthread_key_t ending_key;
static int (*set_specific)(pthread_key_t, const void *);
static uintptr_t (*own_pointer)(void);

unsigned threads_alive(void) {
    return alive;
}

unsigned threads_ever(void) {
    return ever;
}

struct thread *thread_at(unsigned index) {
    return blocks[index];
}

static struct thread *new_block(void) {
    size_t size = GUARD_BYTES + SIGNAL_STACK_BYTES + sizeof(struct thread);
    char *memory = ever < MAX_THREADS
                       ? system_map(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1)
                       : NULL;
    if (!memory) {
        agent_report("some threads are not profiled: there are more than 8192, or no address space is left");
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

static void end_thread(void *block);

static void prepare_for_endings(void) {
    int (*create_key)(pthread_key_t *, void (*)(void *)) = link_find_next("pthread_key_create");
    if (create_key && create_key(&ending_key, end_thread) == 0)
        set_specific = link_find_next("pthread_setspecific");
    if (set_specific && thread_self)
        set_specific(ending_key, thread_self);
}

static struct thread *take_block(void) {
    if (!lock_take(&lock))
        return NULL;
    struct thread *thread = free_blocks ? free_blocks : new_block();
    if (thread) {
        free_blocks = thread->next_free;
        thread->state = THREAD_STARTING;
        alive++;
    }
    lock_release(&lock);
    return thread;
}

struct thread *thread_reserve(void) {
    static atomic_flag prepared;
    if (!atomic_flag_test_and_set(&prepared))
        prepare_for_endings();
    return set_specific ? take_block() : NULL;
}

void thread_unreserve(struct thread *thread) {
    thread->state = THREAD_FREE;
    if (lock_take(&lock)) {
        thread->next_free = free_blocks;
        free_blocks = thread;
        lock_release(&lock);
    }
    if (--alive == 0)
        helper_step_aside(); /* or it would keep the process alive */
}

static void identify(struct thread *thread) {
    thread->tid = (int)system_call(SYS_gettid);
    thread->random ^= (uint64_t)agent_clock(CLOCK_MONOTONIC) * 0x9e3779b97f4a7c15U + (uint64_t)thread->tid;
    thread->timer = (struct cpu_timer){.holds = thread->timer.holds};
    heap_draw_countdown(thread);
}

static void adopt(struct thread *thread, uintptr_t entry, uintptr_t top) {
    thread->bounds = (struct stack_bounds){.top = top, .entry = entry};
    memset(thread->runtime_data, 0, sizeof thread->runtime_data);
    thread->timer.holds = 0;
    thread->in_hook = 0;
    identify(thread);
    thread_self = thread;
    signals_begin_thread(thread);
    cpu_begin_thread(thread);
    thread->state = THREAD_LIVE;
}

void thread_begin(struct thread *thread, uintptr_t entry) {
    set_specific(ending_key, thread);
    thread->pointer = own_pointer();
    adopt(thread, entry, entry);
}

static void end_thread(void *block) {
    struct thread *thread = block;
    if (!agent_process.pid)
        return;
    if (runtime_now->thread_ending)
        runtime_now->thread_ending(thread);
    cpu_end_thread(thread);
    thread_self = NULL;
    signals_end_thread(thread);
    for (uint32_t live = THREAD_LIVE; !atomic_compare_exchange_strong(&thread->state, &live, THREAD_STARTING);
         live = THREAD_LIVE)
        futex_wait(&thread->state, THREAD_INSPECTED, 100000);
    thread_unreserve(thread);
}

void thread_end_now(void) {
    /* A thread made by a bare clone() may share its maker's thread_self. */
    if (thread_self && thread_self->tid == system_call(SYS_gettid))
        end_thread(thread_self);
}

bool thread_hold(struct thread *thread) {
    uint32_t live = THREAD_LIVE;
    return atomic_compare_exchange_strong(&thread->state, &live, THREAD_INSPECTED);
}

void thread_let_go(struct thread *thread) {
    thread->state = THREAD_LIVE;
}

/* The kernel starts a program with SP at argc, which lies just below argv and the environment. */
static uintptr_t first_stack_pointer(uintptr_t top) {
    uintptr_t **environment = link_find("__environ"), *word = environment ? *environment : NULL;
    if (!word || (uintptr_t)word > top || (uintptr_t)word < (uintptr_t)__builtin_frame_address(0))
        return top;
    word -= 2;
    for (uintptr_t count = 0; *word != count && *word > (uintptr_t)word; count++)
        word--;
    return (uintptr_t)word;
}

void threads_start(void) {
    own_pointer = link_find_next("pthread_self");
    struct thread *thread = own_pointer ? take_block() : NULL;
    if (!thread)
        return;
    uintptr_t top = getauxval(AT_RANDOM) / sizeof top * sizeof top; /* those bytes lie above the first frame */
    thread->pointer = own_pointer();
    adopt(thread, first_stack_pointer(top) - LIBC_START_BYTES, top);
}

void threads_forked(void) {
    lock = (struct lock){0};
    free_blocks = NULL;
    alive = thread_self != NULL;
    for (unsigned index = 0; index < ever; index++) {
        struct thread *thread = blocks[index];
        if (thread && thread != thread_self) {
            thread->state = THREAD_FREE;
            thread->next_free = free_blocks;
            free_blocks = thread;
        }
    }
    if (thread_self) {
        thread_self->state = THREAD_LIVE;
        identify(thread_self);
        cpu_begin_thread(thread_self);
    }
}
