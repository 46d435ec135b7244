#include "agent/core/sandbox.h"

#include <linux/sched.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "agent/arch/contexts.h"
#include "agent/core/agent.h"
#include "agent/core/handlers.h"
#include "agent/core/helper.h"
#include "agent/core/seccomp_filter.h"
#include "agent/core/stand_down.h"
#include "agent/unwind/modules.h"

/* ---- Every call that the agent makes. A test holds the table to the source. ---- */

enum need {
    NEEDED_TO_RUN,
    NEEDED_BY_HELPER, /* libc makes these for us, so we cannot leave them out */
    NEEDED_TO_REGISTER,
    NEEDED_FOR_PART, /* what goes without them says so itself */
    NEED_COUNT
};

#define WITH(index, value) .known = 1U << (index), .arguments[index] = (value)
#define THREAD_FLAGS                                                                                                   \
    (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | CLONE_SETTLS |                 \
     CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID)

/* Arguments are given where filters commonly look at them. */
static const struct {
    enum need need;
    struct filter_call call;
} our_calls[] = {
    {NEEDED_TO_RUN, {.number = SYS_rt_sigreturn}},
    {NEEDED_TO_RUN, {.number = SYS_rt_sigprocmask}},
    {NEEDED_TO_RUN, {.number = SYS_rt_sigaction}},
    {NEEDED_TO_RUN, {.number = SYS_sigaltstack}},
    {NEEDED_TO_RUN, {.number = SYS_clock_gettime}},
    {NEEDED_TO_RUN, {.number = SYS_timer_settime}},
    {NEEDED_TO_RUN, {.number = SYS_timer_delete}},
    {NEEDED_TO_RUN, {.number = SYS_getpid}},
    {NEEDED_TO_RUN, {.number = SYS_gettid}},
    {NEEDED_TO_RUN, {.number = SYS_close}},
    {NEEDED_TO_RUN, {SYS_futex, WITH(1, FUTEX_WAIT)}},
    {NEEDED_TO_RUN, {SYS_futex, WITH(1, FUTEX_WAKE)}},

    {NEEDED_BY_HELPER, {SYS_clone, WITH(0, THREAD_FLAGS)}},
    {NEEDED_BY_HELPER, {.number = SYS_set_robust_list}},
    {NEEDED_BY_HELPER, {.number = SYS_exit}},
    {NEEDED_BY_HELPER, {.number = SYS_tgkill}},

    {NEEDED_TO_REGISTER, {SYS_socket, WITH(0, AF_UNIX)}},
    {NEEDED_TO_REGISTER, {.number = SYS_connect}},
    {NEEDED_TO_REGISTER, {.number = SYS_sendmsg}},
    {NEEDED_TO_REGISTER, {.number = SYS_memfd_create}},
    {NEEDED_TO_REGISTER, {.number = SYS_ftruncate}},
    {NEEDED_TO_REGISTER, {.number = SYS_fcntl}},
    {NEEDED_TO_REGISTER, {.number = SYS_prlimit64}},
    {NEEDED_TO_REGISTER, {SYS_mmap, WITH(2, PROT_READ | PROT_WRITE)}},
    {NEEDED_TO_REGISTER, {SYS_mmap, WITH(2, PROT_READ)}},
    {NEEDED_TO_REGISTER, {.number = SYS_mremap}},

    {NEEDED_FOR_PART, {SYS_mprotect, WITH(2, PROT_NONE)}},
    {NEEDED_FOR_PART, {SYS_mprotect, WITH(2, PROT_READ)}},
    {NEEDED_FOR_PART, {SYS_mprotect, WITH(2, PROT_READ | PROT_WRITE)}},
    {NEEDED_FOR_PART, {SYS_prctl, WITH(0, PR_GET_NAME)}},
    {NEEDED_FOR_PART, {SYS_prctl, WITH(0, PR_SET_NAME)}},
    {NEEDED_FOR_PART, {.number = SYS_clock_getres}},
    {NEEDED_FOR_PART, {.number = SYS_close_range}},
    {NEEDED_FOR_PART, {.number = SYS_faccessat}},
    {NEEDED_FOR_PART, {.number = SYS_getcwd}},
    {NEEDED_FOR_PART, {.number = SYS_getrusage}},
    {NEEDED_FOR_PART, {.number = SYS_getxattr}},
    {NEEDED_FOR_PART, {.number = SYS_kill}},
    {NEEDED_FOR_PART, {.number = SYS_lseek}},
    {NEEDED_FOR_PART, {.number = SYS_madvise}},
    {NEEDED_FOR_PART, {.number = SYS_mincore}},
    {NEEDED_FOR_PART, {.number = SYS_mlock}},
    {NEEDED_FOR_PART, {.number = SYS_mlock2}},
    {NEEDED_FOR_PART, {.number = SYS_munlock}},
    {NEEDED_FOR_PART, {.number = SYS_munmap}},
    {NEEDED_FOR_PART, {.number = SYS_newfstatat}},
    {NEEDED_FOR_PART, {.number = SYS_openat}},
    {NEEDED_FOR_PART, {.number = SYS_pidfd_open}},
    {NEEDED_FOR_PART, {.number = SYS_pread64}},
    {NEEDED_FOR_PART, {.number = SYS_read}},
    {NEEDED_FOR_PART, {.number = SYS_rt_sigpending}},
    {NEEDED_FOR_PART, {.number = SYS_rt_sigqueueinfo}},
    {NEEDED_FOR_PART, {.number = SYS_rt_tgsigqueueinfo}},
    {NEEDED_FOR_PART, {.number = SYS_sched_yield}},
    {NEEDED_FOR_PART, {.number = SYS_timer_create}},
    {NEEDED_FOR_PART, {.number = SYS_uname}},
    {NEEDED_FOR_PART, {.number = SYS_waitid}},
};

/* glibc tries these as it starts a thread, and does without them if they fail. */
static const struct filter_call tried_for_helper[] = {{.number = SYS_clone3}, {.number = SYS_rseq}};

/* ---- What follows from a filter ---- */

struct findings {
    bool lacks[NEED_COUNT];
    bool is_forbidden[LENGTH_OF(our_calls)];
    bool forbids_new_agent; /* which would not know what to leave out */
};

static bool has_filter, forbids_new_agent;
/* A child of vfork that has such a filter. It shares this variable with the parent's thread. */
enum { ANY_CHILD = -1 };
static __thread int confined_child;

static struct findings examine(const struct sock_fprog *filter) {
    struct findings found = {0};
    for (size_t i = 0; i < LENGTH_OF(our_calls); i++) {
        enum filter_verdict verdict = filter_judge(filter, &our_calls[i].call);
        found.is_forbidden[i] = verdict != FILTER_ALLOWS;
        found.lacks[our_calls[i].need] |= verdict != FILTER_ALLOWS;
        found.forbids_new_agent |= verdict == FILTER_KILLS && our_calls[i].call.number != SYS_clone;
    }
    for (size_t i = 0; i < LENGTH_OF(tried_for_helper); i++)
        found.lacks[NEEDED_BY_HELPER] |= filter_judge(filter, &tried_for_helper[i]) == FILTER_KILLS;
    found.forbids_new_agent |= found.lacks[NEEDED_TO_RUN];
    return found;
}

static void do_without(const struct findings *found) {
    if (found->lacks[NEEDED_BY_HELPER])
        helper_give_way("blocked threads have no stacks, because the app's seccomp filter allows no new thread");
    if (found->lacks[NEEDED_TO_REGISTER])
        agent_report("the app's seccomp filter forbids the calls that introduce a process to the sidecar, so its "
                     "later children are not profiled");
    else if (found->forbids_new_agent)
        agent_report("the programs that the app runs are not profiled, because they inherit a seccomp filter that "
                     "kills on some of the agent's calls");
    for (size_t i = 0; i < LENGTH_OF(our_calls); i++)
        if (found->is_forbidden[i])
            system_call_forbid(our_calls[i].call.number);
    if (system_call_is_forbidden(SYS_rt_tgsigqueueinfo) && system_call_is_forbidden(SYS_tgkill))
        handlers_leave_defaults(); /* we could not pass on a fault's signal that somebody sent */
}

static void act_on(const struct findings *found, const char *reason_to_stop) {
    has_filter = true;
    bool shares_parents_memory = agent_process.pid && agent_is_on() && !agent_is_ours();
    if (shares_parents_memory) {
        if (found->forbids_new_agent)
            confined_child = found->lacks[NEEDED_TO_RUN] ? ANY_CHILD : (int)system_call(SYS_getpid);
        return;
    }
    forbids_new_agent |= found->forbids_new_agent;
    if (!agent_is_on_and_ours()) {
        handlers_stop();
        system_calls_forbid_all();
    } else if (found->lacks[NEEDED_TO_RUN]) {
        stand_down(reason_to_stop);
    } else {
        do_without(found);
    }
}

static const struct findings NOTHING_ALLOWED = {.lacks[NEEDED_TO_RUN] = true, .forbids_new_agent = true};

/* ---- The moments at which the app shows its intent ---- */

static bool is_readable(const struct sock_fprog *filter) {
    struct prober prober = {0};
    return memory_readable(&prober, (uintptr_t)filter, sizeof *filter) &&
           memory_readable(&prober, (uintptr_t)filter->filter, filter->len * sizeof *filter->filter);
}

void sandbox_before_filter(uintptr_t filter) {
    const struct sock_fprog *program = (const void *)filter;
    if (!program) /* by which libseccomp tests for a flag */
        return;
    bool can_tell = agent_is_on() && memory_probes_work() && !system_call_is_forbidden(SYS_rt_sigprocmask);
    if (can_tell && (!is_readable(program) || !program->len))
        return; /* the kernel will not take it */
    struct findings found = can_tell ? examine(program) : NOTHING_ALLOWED;
    act_on(&found, "the app installed a seccomp filter that forbids the calls of a signal handler or a timer, so the "
                   "agent stopped; the manual lists the calls to allow");
}

void sandbox_before_strict_mode(void) {
    act_on(&NOTHING_ALLOWED, "the app entered seccomp's strict mode, so the agent stopped");
}

/* Only near the caller: to read all of a large program would bring it all in from the disk. */
static bool installs_filter_by_itself(uintptr_t caller) {
    enum { PAGES_EACH_WAY = 16 };
    struct prober prober = {0};
    bool is_sure;
    unsigned place = modules_find(&prober, caller, &is_sure);
    const struct module *module = &module_table[place];
    if (!place || module->starts_threads)
        return false;
    uintptr_t reach = (uintptr_t)PAGES_EACH_WAY * PROBE_PAGE;
    uintptr_t start = caller - module->low > reach ? (caller - reach) / PROBE_PAGE * PROBE_PAGE : module->low;
    size_t size = MIN(caller + reach, module->high) - start;
    return memory_readable(&prober, start, size) && (code_makes_call((const uint8_t *)start, size, SYS_seccomp) ||
                                                     code_makes_call((const uint8_t *)start, size, SYS_prctl));
}

void sandbox_before_no_new_privileges(uintptr_t caller) {
    if (agent_is_on() && installs_filter_by_itself(caller))
        act_on(&NOTHING_ALLOWED, "the app seems about to install a seccomp filter by its own instructions, where the "
                                 "agent cannot read it, so the agent stopped; install it through libc");
}

bool sandbox_has_filter(void) {
    return has_filter;
}

bool sandbox_confines_child(void) {
    return confined_child == ANY_CHILD;
}

bool sandbox_forbids_new_agent(void) {
    int child = confined_child;
    if (child == ANY_CHILD) /* which may not ask who it is */
        confined_child = 0;
    return forbids_new_agent || child == ANY_CHILD || (child && child == system_call(SYS_getpid));
}
