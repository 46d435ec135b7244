#include "agent/core/launchers_helpers.h"

#include "agent/core/agent.h"
#include "agent/core/enroll.h"
#include "agent/exec/helpers.h"

enum { NAP_NS = 500 * 1000, MOST_NAPS = 400 };

bool helpers_are_present(void) {
    long fd = control_open(agent_folder());
    bool are_present = seats_are_in_use(fd, 0, MOST_HELPERS);
    system_call(SYS_close, fd);
    return are_present;
}

/* Returns 0 or a negative errno. `ended` has no id if none has ended. */
static long wait_for(idtype_t kind, pid_t pid, siginfo_t *ended, int options) {
    ended->si_pid = 0;
    return system_call(SYS_waitid, kind, pid, ended, WEXITED | options, NULL);
}

/* The signal is sent again and again, as it may come just before a sleep. A helper of another user's stays. */
void helpers_dismiss_own(void) {
    siginfo_t ended;
    bool has_hidden_child = wait_for(P_ALL, 0, &ended, WNOHANG | WNOWAIT | __WCLONE) == 0;
    if (!has_hidden_child)
        return;
    long fd = control_open(agent_folder());
    pid_t helper = claim_holder(fd, agent_process.pid);
    system_call(SYS_close, fd);
    _Atomic uint32_t never = 0;
    for (int naps = 0; helper && wait_for(P_PID, helper, &ended, WNOHANG | __WCLONE) == 0 && !ended.si_pid; naps++) {
        if (naps > 2 * MOST_NAPS || system_call(SYS_kill, helper, naps < MOST_NAPS ? HELPER_DISMISSAL : SIGKILL) != 0)
            return;
        futex_wait(&never, 0, NAP_NS);
    }
}

void helpers_reap(void) {
    siginfo_t ended;
    while (agent_process.pid == 1 && wait_for(P_ALL, 0, &ended, WNOHANG | WNOWAIT | __WALL) == 0 && ended.si_pid &&
           ended.si_code == CLD_KILLED && ended.si_status == HELPER_END_SIGNAL)
        if (wait_for(P_PID, ended.si_pid, &ended, WNOHANG | __WALL) != 0)
            return;
}

/* By a handler, or by blocking the signal and taking it some other way. */
static bool app_heeds_sigchld(void) {
    uintptr_t action[4] = {0}; /* the kernel's form, which starts with the handler */
    uint64_t blocked = 0;
    return system_call(SYS_rt_sigaction, SIGCHLD, NULL, action, sizeof blocked) != 0 || action[0] ||
           system_call(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &blocked, sizeof blocked) != 0 ||
           blocked >> (SIGCHLD - 1) & 1;
}

/* An app that waits once for each SIGCHLD would hang in a second wait, so it gets ours like any orphan. */
bool helpers_hide_end(int signal, int options) {
    return signal == HELPER_END_SIGNAL && agent_process.pid == 1 && (options & WNOHANG || !app_heeds_sigchld());
}
