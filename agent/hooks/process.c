/* The calls that change the whole process, and that an extra thread or our system calls would upset. */
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include "agent/core/helper.h"
#include "agent/core/locking.h"
#include "agent/core/restart.h"
#include "agent/core/sandbox.h"
#include "agent/core/thread_life.h"
#include "agent/hooks/children.h"
#include "agent/hooks/hook.h"
#include "agent/samplers/contention.h"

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

static void before_prctl(int option, int mode, long filter, const void *caller) {
    if (option == PR_SET_NO_NEW_PRIVS)
        sandbox_before_no_new_privileges((uintptr_t)caller);
    else if (option == PR_SET_SECCOMP && mode == SECCOMP_MODE_STRICT)
        sandbox_before_strict_mode();
    else if (option == PR_SET_SECCOMP && mode == SECCOMP_MODE_FILTER)
        sandbox_before_filter((uintptr_t)filter);
}

/* Strict mode with flags is an error, by which libseccomp tests for the call. */
static void before_seccomp(int operation, int flags, long filter) {
    if (operation == SECCOMP_SET_MODE_STRICT && !flags)
        sandbox_before_strict_mode();
    else if (operation == SECCOMP_SET_MODE_FILTER)
        sandbox_before_filter((uintptr_t)filter);
}

HOOK(long, prctl, ANY_PARAMETERS) {
    before_prctl((int)a, (int)b, c, __builtin_return_address(0));
    long result = NEXT(prctl)(ANY_ARGUMENTS);
    if ((int)a == PR_SET_NAME)
        thread_renamed(0, NULL);
    return result;
}

/* ---- An orderly end, which the sidecar tells from a kill ---- */

static void note_orderly_end(void) {
    /* The app's handler for a call of ours that its filter trapped is no orderly end, and the fuse must know. */
    bool is_in_our_call = system_call_mark && *system_call_mark;
    if (!is_in_our_call && agent_is_on_and_ours())
        agent_set_flags(SEGMENT_EXITING, 0);
}

#define EXIT_HOOK(name)                                                                                                \
    HOOK(void, name, int status) {                                                                                     \
        note_orderly_end();                                                                                            \
        NEXT(name)(status);                                                                                            \
    }
EXIT_HOOK(_exit)
EXIT_HOOK(_Exit)
EXIT_HOOK(quick_exit)

/* The caller ends inside it, and only its child returns, unless it fails. */
HOOK(int, daemon, int keeps_folder, int keeps_files) {
    note_orderly_end();
    int result = NEXT(daemon)(keeps_folder, keeps_files);
    if (agent_is_on_and_ours())
        agent_set_flags(0, SEGMENT_EXITING);
    return result;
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

static bool is_noted_first(long number) {
    return number == SYS_seccomp || number == SYS_prctl || number == SYS_exit || number == SYS_exit_group ||
           number == SYS_clone || number == SYS_clone3;
}

static bool is_exec(long number) {
    return number == SYS_execve || number == SYS_execveat;
}

static inline bool is_special(long number) {
    if (number == SYS_futex)
        return locks_are_timed();
    return needs_no_helper(number) || is_noted_first(number) || is_exec(number) || number == SYS_io_uring_enter ||
           number == SYS_mlockall;
}

static long timed_futex_wait(syscall_function *next, ANY_PARAMETERS) {
    int64_t since = agent_clock(CLOCK_MONOTONIC);
    long result = next(SYS_futex, ANY_ARGUMENTS);
    locks_record_wait(since, frame_marker(MARKER_FUTEX));
    return result;
}

/* It fails only if it has submitted nothing. */
static long enter_ring(syscall_function *next, ANY_PARAMETERS) {
    long result;
    do {
        restart_begin();
        result = next(SYS_io_uring_enter, ANY_ARGUMENTS);
    } while (restart_is_due(result, -1));
    return result;
}

static int lock_all_by_number(int flags) {
    return (int)((syscall_function *)next_function(&next_syscall))(SYS_mlockall, flags, 0, 0, 0, 0, 0);
}

__attribute__((noinline)) static void note(long number, long a, long b, long c, const void *caller) {
    uint64_t flags = (uint64_t)a;
    if (number == SYS_seccomp)
        before_seccomp((int)a, (int)b, c);
    else if (number == SYS_prctl)
        before_prctl((int)a, (int)b, c, caller);
    else if (number == SYS_exit && agent_is_on())
        thread_end_now();
    else if (number == SYS_exit_group)
        note_orderly_end();
    else if (number == SYS_clone || (number == SYS_clone3 && memory_read(&(struct prober){0}, a, &flags, sizeof flags)))
        children_before_clone(flags);
}

/* It is reached by a jump and ends with one, as a clone's child may return on another stack. */
__attribute__((noinline)) static long special_syscall(long number, ANY_PARAMETERS) {
    syscall_function *next = next_function(&next_syscall);
    if (is_futex_wait(number, b) && locks_are_timed())
        return timed_futex_wait(next, ANY_ARGUMENTS);
    if (number == SYS_io_uring_enter)
        return enter_ring(next, ANY_ARGUMENTS);
    if (is_exec(number))
        return children_exec_by_number(number, ANY_ARGUMENTS);
    if (number == SYS_mlockall)
        return lock_app_memory(lock_all_by_number, (int)a);
    if (needs_no_helper(number) && agent_is_on_and_ours()) {
        helper_step_aside();
        long result = next(number, ANY_ARGUMENTS);
        helper_come_back();
        return result;
    }
    note(number, a, b, c, __builtin_return_address(0));
    return next(number, ANY_ARGUMENTS);
}

EXPORT(long, syscall, long number, ANY_PARAMETERS) {
    bool goes_straight = !is_special(number) && next_syscall.function;
    syscall_function *function = goes_straight ? (syscall_function *)next_syscall.function : special_syscall;
    return function(number, ANY_ARGUMENTS);
}

/* ---- AddressSanitizer, which ends the program unless it is the first library. Our hooks pass every call to it. ----
 */

/* It asks before even strlen works. */
EXPORT(const char *, __asan_default_options, void) {
    return "verify_asan_link_order=0";
}
