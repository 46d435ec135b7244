#include "agent/core/start.h"

#include <errno.h>
#include <unistd.h>

#include "agent/core/checkers.h"
#include "agent/core/follow.h"
#include "agent/core/handlers.h"
#include "agent/core/helper.h"
#include "agent/core/launchers_helpers.h"
#include "agent/core/link.h"
#include "agent/core/next.h"
#include "agent/core/room.h"
#include "agent/core/runtime.h"
#include "agent/core/sampler.h"
#include "agent/core/stand_down.h"
#include "agent/core/thread_life.h"
#include "agent/exec/environment.h"
#include "common/binary/go_binary.h"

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
    handler_has_run = false; /* PostgreSQL forks in a handler, to which the child never returns */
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

/* A C linker may leave no mark where the first test looks, but it is told to export this function of cgo's. */
static bool is_go_program(void) {
    struct link_object program;
    return link_program(&program) &&
           (go_binary_is_loaded(program.bias, program.program_headers, program.header_count) ||
            link_find_in_program("_cgo_topofstack"));
}

/* The process registers only to say why it is not profiled. */
static void decline(const char *reason) {
    agent_set_types(0, PROFILE_ALL_TYPES);
    agent_keep_in_touch();
    stand_down_and_leave(reason);
}

/* False if the agent has stood down. */
static bool take_room_if_welcome(void) {
    bool has_libc = link_find_next("getenv");
    if (!has_libc) {
        stand_down(NULL);
    } else if (runs_under_valgrind()) {
        system_call_forbid(SYS_pidfd_open); /* it warns of each call that it does not know */
        decline("it runs under Valgrind, which would report the agent's work as the program's errors, so it is not "
                "profiled");
    } else if (has_thread_or_memory_sanitizer()) {
        decline("it was built with ThreadSanitizer or MemorySanitizer, which would report the agent's work as the "
                "program's errors, so it is not profiled");
    } else if (!room_map_tables(sizeof(struct segment) + thread_block_bytes())) {
        agent_say_there_is_no_room();
        stand_down(NULL);
    }
    return agent_is_on();
}

/* As libjsig does. It would take our handler of faults for one of the app's, and the JVM would write no crash log. */
static bool library_stands_in_for_sigaction(void) {
    struct link_object libc;
    return link_libc(&libc) && !link_holds(&libc, link_find_next("sigaction"));
}

static void start_profiling(void) {
    helpers_dismiss_own();
    if (library_stands_in_for_sigaction())
        handlers_leave_defaults();
    agent_clock_start();
    if (!take_room_if_welcome())
        return;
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

/* Go's runtime takes our signal and our stacks for its own. It runs programs past the hooks, so LD_PRELOAD stays. */
static void leave_go_to_launcher(void) {
    if (helpers_are_present()) {
        stand_down(NULL);
        return;
    }
    agent_set_runtime(RUNTIME_GO);
    decline("this is a Go program, which only the launcher can sample, and it was started without that; give the "
            "container a command, or let imageLookup reach its registry, or use podprof.dev/pprof-port");
}

/* Until its faults are watched, the agent does as little as it can. With no sidecar it makes no more calls at all. */
static void start(void) {
    struct link_object self;
    bool knows_itself = link_object_at(start, &self);
    if (knows_itself && !environment_disables(environ) && agent_find_sidecar(self.path))
        handlers_start();
    else
        system_calls_forbid_all();
    struct work before = work_begin(FAULT_IN_START, 0);
    next_find_all();
    TELL_SAMPLERS(set_alone, false);
    bool is_go = is_go_program();
    if (agent_is_on() && is_go)
        leave_go_to_launcher();
    else if (agent_is_on())
        start_profiling();
    if (knows_itself && !is_go) /* last, as the first thread's stack is found from where the kernel put `environ` */
        follow_start(self.path);
    work_end(before);
}

__attribute__((constructor)) void agent_start(void) {
    static atomic_flag started;
    if (atomic_flag_test_and_set(&started))
        return;
    int saved_errno = errno;
    start();
    errno = saved_errno;
}
