/* The agent's beginning, and its passage through fork and exit. */
#include <errno.h>
#include <string.h>

#include "agent/core/helper.h"
#include "agent/core/link.h"
#include "agent/core/runtime.h"
#include "agent/core/signals.h"
#include "agent/hooks/allocators.h"
#include "agent/hooks/hook.h"
#include "agent/samplers/cpu.h"
#include "agent/samplers/heap/heap.h"
#include "agent/samplers/wall/announce.h"

static __thread struct {
    bool had_company;
    unsigned helper_left; /* a count, as a signal handler may fork in the middle of a fork */
} forking;

static void before_fork(void) {
    if (!agent_is_on())
        return;
    int saved_errno = errno;
    forking.had_company = threads_alive() > 1;
    /* Python, for one, warns if it forks with a second thread. */
    if (!forking.had_company && agent_is_ours()) {
        forking.helper_left++;
        runtime_detect();
        helper_step_aside();
    }
    errno = saved_errno;
}

static void after_fork_in_parent(void) {
    if (!forking.helper_left)
        return;
    forking.helper_left--;
    helper_come_back();
}

static void after_fork_in_child(void) {
    forking.helper_left = 0;
    if (!agent_is_on())
        return;
    if (forking.had_company)
        runtime_stop_detecting();
    agent_forked();
    heap_forked();
    helper_forked();
    if (runtime_now->forked)
        runtime_now->forked();
    agent_keep_in_touch();
    threads_forked();
}

static void note_exit(void *unused) {
    (void)unused;
    heap_freeze();
    if (agent_process.pid)
        agent_set_flags(SEGMENT_EXITING, 0);
}

__attribute__((destructor)) static void note_late_exit(void) {
    note_exit(NULL);
    if (thread_self && agent_open_types() & PROFILE_BIT(PROFILE_CPU) && agent_is_ours())
        cpu_end_thread(thread_self);
}

static void follow_process(void) {
    /* glibc runs these before any other exit handler, and so before destructors empty the heap. */
    int (*at_thread_exit)(void (*)(void *), void *, void *) = link_find_next("__cxa_thread_atexit_impl");
    if (at_thread_exit)
        at_thread_exit(note_exit, NULL, &agent_process);
    /* That allocated, so the allocator has its fork handlers in already, and will take its locks after ours has run. */
    int (*at_fork)(void (*)(void), void (*)(void), void (*)(void), void *) = link_find_next("__register_atfork");
    if (at_fork || (at_fork = link_find_next("pthread_atfork")))
        at_fork(before_fork, after_fork_in_parent, after_fork_in_child, NULL);
}

static bool is_disabled(void) {
    const char *(*get)(const char *) = link_find_next("getenv"), *value = get ? get("PODPROF_DISABLE") : "1";
    return value && value[0] && strcmp(value, "0") != 0;
}

static void start(void) {
    hooks_resolve();
    waits_announce(false);
    struct link_object self;
    if (is_disabled() || !link_object_at(start, &self) || !agent_find_sidecar(self.path))
        return;
    agent_clock_start();
    if (link_program_has_note("Go")) {
        /* Go's runtime takes our signal and our stacks for its own. */
        static const char reason[] = "this is a Go program, which the preloaded agent cannot sample; annotate the pod "
                                     "with podprof.dev/runtime: go, or with podprof.dev/pprof-port";
        agent_set_runtime(RUNTIME_GO);
        agent_set_types(0, PROFILE_ALL_TYPES);
        agent_keep_in_touch();
        agent_stop(reason);
        return;
    }
    if (!memory_probes_work())
        agent_report("stacks are cut short, because this sandbox gives no safe way to test an address");
    modules_start();
    allocators_start();
    signals_start();
    runtime_detect();
    agent_keep_in_touch();
    threads_start();
    follow_process();
    waits_announce(true);
}

__attribute__((constructor)) void agent_start(void) {
    static atomic_flag started;
    if (atomic_flag_test_and_set(&started))
        return;
    int saved_errno = errno;
    start();
    errno = saved_errno;
}
