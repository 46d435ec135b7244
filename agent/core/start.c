#include "agent/core/start.h"

#include <errno.h>
#include <string.h>

#include "agent/core/helper.h"
#include "agent/core/link.h"
#include "agent/core/next.h"
#include "agent/core/runtime.h"
#include "agent/core/sampler.h"
#include "agent/core/thread_life.h"
#include "common/binary/go_binary.h"
#include "contract/pod.h"

/* ---- Fork ---- */

static __thread struct {
    bool had_other_threads;
    unsigned helper_left; /* a count, as a signal handler may fork in the middle of a fork */
} forking;

static void before_fork(void) {
    if (!agent_is_on())
        return;
    int saved_errno = errno;
    forking.had_other_threads = threads_alive() > 1;
    /* Python, for one, warns if it forks with a second thread. */
    if (!forking.had_other_threads && agent_is_ours()) {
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
    if (forking.had_other_threads)
        runtime_stop_detecting();
    agent_forked();
    TELL_SAMPLERS(forked);
    helper_forked();
    if (runtime_now->forked)
        runtime_now->forked();
    agent_keep_in_touch();
    threads_forked();
}

static void follow_forks(void) {
    typedef int registrar(void (*before)(void), void (*in_parent)(void), void (*in_child)(void), void *library);
    /* glibc's pthread_atfork is linked into each caller, and calls this. */
    registrar *at_fork = link_find_next("__register_atfork");
    if (!at_fork)
        at_fork = link_find_next("pthread_atfork");
    if (at_fork)
        at_fork(before_fork, after_fork_in_parent, after_fork_in_child, NULL);
}

/* ---- Exit ---- */

static void note_exit(void *unused) {
    (void)unused;
    TELL_SAMPLERS(exiting);
    if (agent_knows_process())
        agent_set_flags(SEGMENT_EXITING, 0);
}

__attribute__((destructor)) static void note_late_exit(void) {
    note_exit(NULL);
    TELL_SAMPLERS(exited);
}

static void follow_exit(void) {
    /* glibc runs these before any other exit handler, and so before destructors empty the heap. */
    int (*at_thread_exit)(void (*)(void *), void *, void *) = link_find_next("__cxa_thread_atexit_impl");
    if (at_thread_exit)
        at_thread_exit(note_exit, NULL, &agent_process);
}

/* ---- Start ---- */

static bool is_disabled(void) {
    const char *(*get_variable)(const char *) = link_find_next("getenv");
    if (!get_variable)
        return true; /* the program has no libc */
    const char *value = get_variable(DISABLE_VARIABLE);
    return value && value[0] && strcmp(value, "0") != 0;
}

static bool is_go_program(void) {
    struct link_object program;
    return link_program(&program) && go_binary_is_loaded(program.bias, program.program_headers, program.header_count);
}

/* Go's runtime takes our signal and our stacks for its own. The process registers only to say so. */
static void decline_go_program(void) {
    agent_set_runtime(RUNTIME_GO);
    agent_set_types(0, PROFILE_ALL_TYPES);
    agent_keep_in_touch();
    agent_stop("this is a Go program, which the preloaded agent cannot sample; annotate the pod with "
               "podprof.dev/runtime: go, or with podprof.dev/pprof-port");
}

static void start(void) {
    next_find_all();
    TELL_SAMPLERS(set_alone, false);
    struct link_object self;
    if (is_disabled() || !link_object_at(start, &self) || !agent_find_sidecar(self.path))
        return;
    agent_clock_start();
    if (is_go_program()) {
        decline_go_program();
        return;
    }
    if (!memory_probes_work())
        agent_report("stacks are cut short, because this sandbox gives no safe way to test an address");
    modules_start();
    TELL_SAMPLERS(start);
    runtime_detect();
    agent_keep_in_touch();
    threads_start();
    follow_exit();
    /* That allocated, so the allocator has its fork handlers in already, and will take its locks after ours has run. */
    follow_forks();
    TELL_SAMPLERS(set_alone, true);
}

__attribute__((constructor)) void agent_start(void) {
    static atomic_flag started;
    if (atomic_flag_test_and_set(&started))
        return;
    int saved_errno = errno;
    start();
    errno = saved_errno;
}
