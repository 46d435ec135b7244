/* The calls that change the whole process, and that an extra thread or our system calls would upset. */
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include "agent/core/helper.h"
#include "agent/core/seccomp_filter.h"
#include "agent/core/thread_life.h"
#include "agent/hooks/hook.h"
#include "agent/samplers/contention.h"
#include "agent/samplers/cpu.h"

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
    if (result == 0 && agent_is_on_and_ours())
        agent_report("the app called chroot, so its later children are not profiled and its blocked threads have no "
                     "stacks, unless the new root has podprof's volume and /proc");
    return result;
}

/* ---- An app's own seccomp filter ---- */

static void before_seccomp(bool is_strict, long program) {
    if (!agent_is_on_and_ours())
        return;
    if (!is_strict && !seccomp_filter_is_dangerous((const void *)program))
        return;
    agent_stop("the app installed a seccomp filter that kills on calls that it does not know, or refuses those of a "
               "signal handler, so the agent stopped");
    helper_step_aside();
    cpu_stop();
}

static void before_prctl(int option, int mode, long program) {
    if (option == PR_SET_SECCOMP)
        before_seccomp(mode == SECCOMP_MODE_STRICT, program);
}

/* Strict mode with flags is an error, by which libseccomp tests for the call. */
static void before_seccomp_call(int operation, int flags, long program) {
    bool is_strict = operation == SECCOMP_SET_MODE_STRICT && !flags;
    if (is_strict || operation == SECCOMP_SET_MODE_FILTER)
        before_seccomp(is_strict, program);
}

HOOK(long, prctl, ANY_PARAMETERS) {
    before_prctl((int)a, (int)b, c);
    return NEXT(prctl)(ANY_ARGUMENTS);
}

/* ---- syscall(), by which programs reach the same things, and Rust's locks wait ---- */

typedef long syscall_function(long number, ANY_PARAMETERS);
DECLARE_NEXT(syscall, NULL);

static bool needs_no_helper(long number) {
    return number == SYS_unshare || number == SYS_setns;
}

static bool is_futex_wait(long number, long operation) {
    long command = operation & FUTEX_CMD_MASK;
    return number == SYS_futex && (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET);
}

static inline bool is_special(long number) {
    if (number == SYS_futex)
        return locks_are_timed();
    return needs_no_helper(number) || number == SYS_seccomp || number == SYS_prctl || number == SYS_exit;
}

__attribute__((noinline)) static long special_syscall(long number, ANY_PARAMETERS) {
    syscall_function *next = next_function(&next_syscall);
    if (is_futex_wait(number, b) && locks_are_timed()) {
        int64_t since = agent_clock(CLOCK_MONOTONIC);
        long result = next(number, ANY_ARGUMENTS);
        locks_record_wait(since, frame_marker(MARKER_FUTEX));
        return result;
    }
    if (needs_no_helper(number) && agent_is_ours()) {
        helper_step_aside();
        long result = next(number, ANY_ARGUMENTS);
        helper_come_back();
        return result;
    }
    if (number == SYS_seccomp)
        before_seccomp_call((int)a, (int)b, c);
    else if (number == SYS_prctl)
        before_prctl((int)a, (int)b, c);
    else if (number == SYS_exit && agent_is_on())
        thread_end_now();
    return next(number, ANY_ARGUMENTS);
}

EXPORT(long, syscall, long number, ANY_PARAMETERS) {
    bool goes_straight = !is_special(number) && next_syscall.function;
    syscall_function *function = goes_straight ? (syscall_function *)next_syscall.function : special_syscall;
    return function(number, ANY_ARGUMENTS);
}

/* ---- An orderly end, which the sidecar tells from a kill ---- */

HOOK(void, _exit, int status) {
    if (agent_is_on_and_ours())
        agent_set_flags(SEGMENT_EXITING, 0);
    NEXT(_exit)(status);
}
