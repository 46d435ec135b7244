#include "agent/core/thread_life.h"

#include <pthread.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "agent/core/helper.h"
#include "agent/core/link.h"
#include "agent/core/runtime.h"
#include "agent/core/sampler.h"
#include "agent/core/signals.h"
#include "agent/core/thread_names.h"

enum { LIBC_START_BYTES = 64 }; /* what musl has on the stack when it calls main */

static pthread_key_t ending_key; /* its destructor is how we learn that a thread ends */
static int (*set_specific)(pthread_key_t, const void *);
static uintptr_t (*own_pointer)(void);

/* ---- The name ---- */

static char program_name[KERNEL_NAME_BYTES];

static void read_own_name(struct thread *thread) {
    char name[KERNEL_NAME_BYTES] = "";
    system_call(SYS_prctl, PR_GET_NAME, name);
    if (!*program_name)
        memcpy(program_name, name, sizeof name);
    thread->name = thread_name_id(name, program_name);
    struct segment *segment = agent_process.segment;
    if (segment && thread->tid == agent_process.pid)
        memcpy(segment->header.name, name, sizeof name);
}

void thread_renamed(uintptr_t pointer, const char *name) {
    if (!agent_is_on_and_ours())
        return;
    if (thread_self && (!pointer || pointer == thread_self->pointer)) {
        read_own_name(thread_self);
        return;
    }
    /* One that has not begun yet will read its own. */
    for (unsigned index = 0; pointer && index < threads_ever(); index++)
        if (thread_at(index)->pointer == pointer)
            thread_at(index)->name = thread_name_id(name, program_name);
}

/* ---- The end ---- */

void thread_unreserve(struct thread *thread) {
    if (thread_free_block(thread) == 0)
        helper_step_aside(); /* or it would keep the process alive */
}

static void end_thread(void *block) {
    struct thread *thread = block;
    if (!agent_knows_process())
        return;
    if (runtime_now->thread_ending)
        runtime_now->thread_ending(thread);
    struct work before = work_begin(FAULT_IN_HOOK, thread->index);
    TELL_SAMPLERS(thread_ending, thread);
    thread_self = NULL;
    signals_end_thread(thread);
    work_end(before);
    thread_retire(thread);
    thread_unreserve(thread);
}

void thread_end_now(void) {
    /* A thread made by a bare clone() may share its maker's thread_self. */
    if (thread_self && thread_self->tid == system_call(SYS_gettid))
        end_thread(thread_self);
}

/* Before glibc 2.34 these are in libpthread, which is there by the time that a second thread is. */
static void prepare_for_endings(void) {
    int (*create_key)(pthread_key_t *, void (*)(void *)) = link_find_next("pthread_key_create");
    if (create_key && create_key(&ending_key, end_thread) == 0)
        set_specific = link_find_next("pthread_setspecific");
    if (set_specific && thread_self)
        set_specific(ending_key, thread_self);
}

/* ---- The beginning ---- */

struct thread *thread_reserve(void *(*routine)(void *), void *argument) {
    static atomic_flag prepared;
    if (!atomic_flag_test_and_set(&prepared))
        prepare_for_endings();
    struct thread *thread = set_specific ? thread_take_block() : NULL;
    if (thread) {
        thread->routine = routine;
        thread->argument = argument;
        thread->believes_blocked = thread_self && thread_self->believes_blocked; /* it inherits the mask */
    }
    return thread;
}

/* What a new thread and a fork's child must not keep from the block's last user. */
static void identify(struct thread *thread) {
    thread->tid = (int)system_call(SYS_gettid);
    thread->random ^= scramble((uint64_t)agent_clock(CLOCK_MONOTONIC)) + (uint64_t)thread->tid;
    memset(thread->timer_data, 0, sizeof thread->timer_data);
}

static void adopt(struct thread *thread, uintptr_t entry, uintptr_t top) {
    thread->pointer = own_pointer();
    thread->bounds = (struct stack_bounds){.top = top, .entry = entry};
    memset(thread->runtime_data, 0, sizeof thread->runtime_data);
    thread->signal_holds = 0;
    thread->in_hook = 0;
    thread->is_in_handler = false;
    identify(thread);
    read_own_name(thread);
    thread_self = thread;
    signals_begin_thread(thread);
    TELL_SAMPLERS(thread_began, thread);
    thread->state = THREAD_LIVE;
}

void thread_begin(struct thread *thread, struct registers starter) {
    set_specific(ending_key, thread);
    thread->starter = starter;
    struct work before = work_begin(FAULT_IN_HOOK, thread->index);
    adopt(thread, starter.sp, starter.sp);
    work_end(before);
}

/* The kernel starts a program with its stack pointer at argc. Returns `top` if the environment has been moved.
 *
 *   argc | argv[0] ... argv[argc - 1] | NULL | environ[0] ... | ... | top
 */
static uintptr_t first_stack_pointer(uintptr_t top) {
    uintptr_t *word = (uintptr_t *)environ;
    bool is_on_stack = (uintptr_t)word >= (uintptr_t)__builtin_frame_address(0) && (uintptr_t)word <= top;
    if (!word || !is_on_stack)
        return top;
    word -= 2;
    /* An argument points further up the stack, and argc is how many of them were passed over. */
    for (uintptr_t arguments = 0; *word != arguments && *word > (uintptr_t)word; arguments++)
        word--;
    return (uintptr_t)word;
}

void threads_start(void) {
    own_pointer = link_find_next("pthread_self");
    struct thread *thread = own_pointer ? thread_take_block() : NULL;
    if (!thread)
        return;
    uintptr_t top = getauxval(AT_RANDOM) / sizeof top * sizeof top; /* those bytes lie above the first frame */
    adopt(thread, first_stack_pointer(top) - LIBC_START_BYTES, top);
}

void threads_forked(void) {
    threads_free_others();
    struct thread *thread = thread_self;
    if (!thread)
        return;
    thread->state = THREAD_LIVE;
    identify(thread);
    TELL_SAMPLERS(thread_began, thread);
}
