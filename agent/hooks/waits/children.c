/* Waits for a child, which must not meet a helper of the launcher's. Every container has these. */
#include <sys/wait.h>

#include "agent/core/follow.h"
#include "agent/core/launchers_helpers.h"
#include "agent/hooks/waits/route.h"

ROUTE(system)
static long run_shell(const char *command, long unused) {
    return route_system.now((long)command, unused, 0, 0, 0, 0);
}

EXPORT(long, system, const char *command) {
    return follow_into_shell(command, run_shell, 0);
}

/* `position` is that of the argument that takes the status. */
static inline long wait_for_child(const struct route *route, bool is_for_any, long *arguments, size_t position,
                                  int options) {
    int own_status = 0, *status = (int *)arguments[position] ?: &own_status;
    arguments[position] = (long)status;
    if (!is_for_any) /* an app that is PID 1 seldom knows that it should reap orphans */
        helpers_reap();
    long child;
    do {
        child = route->now(arguments[0], arguments[1], arguments[2], arguments[3], 0, 0);
    } while (is_for_any && (pid_t)child > 0 && WIFSIGNALED(*status) && helpers_hide_end(WTERMSIG(*status), options));
    return child;
}

#define CHILD_HOOK(name, is_for_any, position, options)                                                                \
    ROUTE(name)                                                                                                        \
    EXPORT(long, name, long a, long b, long c, long d) {                                                               \
        return wait_for_child(&route_##name, is_for_any, (long[]){a, b, c, d}, position, (int)(options));              \
    }
CHILD_HOOK(wait, true, 0, 0)
CHILD_HOOK(wait3, true, 0, b)
CHILD_HOOK(wait4, (pid_t)a == -1, 1, c)
CHILD_HOOK(waitpid, (pid_t)a == -1, 1, c)

ROUTE(waitid)
EXPORT(int, waitid, idtype_t kind, id_t id, siginfo_t *ended, int options) {
    if (kind != P_ALL)
        helpers_reap();
    for (;;) {
        int result = (int)route_waitid.now(kind, id, (long)ended, options, 0, 0);
        bool tells_of_a_kill = result == 0 && kind == P_ALL && ended && ended->si_pid && ended->si_code == CLD_KILLED;
        if (!tells_of_a_kill || !helpers_hide_end(ended->si_status, options))
            return result;
        if (options & WNOWAIT)
            route_waitid.now(P_PID, ended->si_pid, (long)ended, options & ~WNOWAIT, 0, 0);
    }
}
