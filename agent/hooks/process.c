/* The calls that make threads, and those that an extra thread or our system calls would upset. */
#include <errno.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include "agent/core/helper.h"
#include "agent/core/runtime.h"
#include "agent/core/seccomp_filter.h"
#include "agent/hooks/hook.h"
#include "agent/samplers/contention.h"
#include "agent/samplers/cpu.h"

/* ---- Threads ---- */

static void *run_thread(void *block) {
    struct thread *thread = block;
    void *(*routine)(void *) = thread->routine, *argument = thread->argument;
    thread_begin(thread, (uintptr_t)__builtin_dwarf_cfa());
    return routine(argument); /* a jump, which leaves no frame of ours */
}

static struct thread *prepare_thread(void *(*routine)(void *), void *argument) {
    agent_start();
    if (!agent_is_on() || !agent_process.pid)
        return NULL;
    int saved_errno = errno;
    runtime_detect();
    struct thread *thread = thread_reserve();
    if (thread) {
        thread->routine = routine;
        thread->argument = argument;
        thread->believes_blocked = thread_self && thread_self->believes_blocked;
    }
    errno = saved_errno;
    return thread;
}

static int finish_thread(struct thread *thread, int result) {
    if (thread && result != 0)
        thread_unreserve(thread);
    else if (thread)
        helper_resume();
    return result;
}

HOOK(int, pthread_create, void *handle, const void *attributes, void *(*routine)(void *), void *argument) {
    struct thread *thread = prepare_thread(routine, argument);
    return finish_thread(
        thread, NEXT(pthread_create)(handle, attributes, thread ? run_thread : routine, thread ? thread : argument));
}

HOOK(int, thrd_create, void *handle, void *(*routine)(void *), void *argument) {
    struct thread *thread = prepare_thread(routine, argument);
    return finish_thread(thread, NEXT(thrd_create)(handle, thread ? run_thread : routine, thread ? thread : argument));
}

/* ---- Calls that need the process to have no thread but the app's ---- */

static long without_helper(any_function *function, ANY_PARAMETERS) {
    if (!agent_is_ours())
        return function(ANY_ARGUMENTS);
    helper_step_aside();
    long result = function(ANY_ARGUMENTS);
    helper_come_back();
    return result;
}

#define LONE_HOOK(name)                                                                                                \
    HOOK(long, name, ANY_PARAMETERS) {                                                                                 \
        return agent_is_on() ? without_helper(NEXT(name), ANY_ARGUMENTS) : NEXT(name)(ANY_ARGUMENTS);                  \
    }
LONE_HOOK(unshare)
LONE_HOOK(setns)
LONE_HOOK(setuid)
LONE_HOOK(setgid)
LONE_HOOK(seteuid)
LONE_HOOK(setegid)
LONE_HOOK(setreuid)
LONE_HOOK(setregid)
LONE_HOOK(setresuid)
LONE_HOOK(setresgid)
LONE_HOOK(setgroups)
LONE_HOOK(initgroups)

/* ---- A new root folder, which hides the sidecar's socket and /proc ---- */

HOOK(int, chroot, const char *path) {
    int result = NEXT(chroot)(path);
    if (result == 0 && agent_is_on() && agent_is_ours())
        agent_report("the app called chroot, so its later children are not profiled and its blocked threads have no "
                     "stacks, unless the new root has podprof's volume and /proc");
    return result;
}

/* ---- An app's own seccomp filter ---- */

static void before_seccomp(bool is_strict, long program) {
    if (!agent_is_on() || !agent_is_ours() || !(is_strict || seccomp_filter_is_dangerous((const void *)program)))
        return;
    agent_stop("the app installed a seccomp filter that kills on calls that it does not know, or refuses those of a "
               "signal handler, so the agent stopped");
    helper_step_aside();
    cpu_stop();
}

HOOK(long, prctl, ANY_PARAMETERS) {
    if ((int)a == PR_SET_SECCOMP)
        before_seccomp((int)b == SECCOMP_MODE_STRICT, c);
    return NEXT(prctl)(ANY_ARGUMENTS);
}

/* ---- syscall(), by which programs reach the same things, and Rust's locks wait ---- */

typedef long syscall_function(long number, ANY_PARAMETERS);
DECLARE_NEXT(syscall, NULL);

__attribute__((noinline)) static long special_syscall(long number, ANY_PARAMETERS) {
    syscall_function *next = next_syscall.function ? next_syscall.function : hook_resolve(&next_syscall);
    bool lone = (number == SYS_unshare || number == SYS_setns) && agent_is_ours();
    bool waits =
        number == SYS_futex && ((b & FUTEX_CMD_MASK) == FUTEX_WAIT || (b & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET);
    int64_t since = waits && locks_are_timed() ? agent_clock(CLOCK_MONOTONIC) : 0;
    if (number == SYS_seccomp && ((int)a == SECCOMP_SET_MODE_FILTER || ((int)a == SECCOMP_SET_MODE_STRICT && !(int)b)))
        before_seccomp((int)a == SECCOMP_SET_MODE_STRICT, c);
    if (number == SYS_prctl && (int)a == PR_SET_SECCOMP)
        before_seccomp((int)b == SECCOMP_MODE_STRICT, c);
    if (number == SYS_exit && agent_is_on())
        thread_end_now();
    if (lone)
        helper_step_aside();
    long result = next(number, ANY_ARGUMENTS);
    if (lone)
        helper_come_back();
    if (since)
        locks_record_wait(since, frame_marker(MARKER_FUTEX));
    return result;
}

EXPORT(long, syscall, long number, ANY_PARAMETERS) {
    bool special = number == SYS_futex ? locks_are_timed()
                                       : number == SYS_unshare || number == SYS_setns || number == SYS_seccomp ||
                                             number == SYS_prctl || number == SYS_exit;
    return (special || !next_syscall.function ? special_syscall
                                              : (syscall_function *)next_syscall.function)(number, ANY_ARGUMENTS);
}

/* ---- An orderly end, which the sidecar tells from a kill ---- */

HOOK(void, _exit, int status) {
    if (agent_is_on() && agent_is_ours())
        agent_set_flags(SEGMENT_EXITING, 0);
    NEXT(_exit)(status);
}
