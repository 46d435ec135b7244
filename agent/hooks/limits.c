/* The calls with which an app limits or locks its memory, in which it has not allowed for ours. */
#include <errno.h>
#include <sys/resource.h>

#include "agent/core/locking.h"
#include "agent/core/room.h"
#include "agent/core/stand_down.h"
#include "agent/hooks/hook.h"

HOOK(int, mlockall, int flags) {
    return lock_app_memory(NEXT(mlockall), flags);
}

static void after_new_limit(int resource) {
    if ((resource != RLIMIT_AS && resource != RLIMIT_DATA) || !agent_is_on_and_ours() || room_is_left(0))
        return;
    int saved_errno = errno;
    stand_down_and_leave("the app limited its address space or data (ulimit -v or -d) to under 64 times what the "
                         "agent takes, so the agent stopped; allow it 2 GiB, and 32 MiB for each thread");
    errno = saved_errno;
}

#define SET_LIMIT_HOOK(name)                                                                                           \
    HOOK(int, name, int resource, const void *limit) {                                                                 \
        int result = NEXT(name)(resource, limit);                                                                      \
        after_new_limit(resource);                                                                                     \
        return result;                                                                                                 \
    }
SET_LIMIT_HOOK(setrlimit)
SET_LIMIT_HOOK(setrlimit64)

#define SWAP_LIMIT_HOOK(name)                                                                                          \
    HOOK(int, name, int pid, int resource, const void *limit, void *before) {                                          \
        int result = NEXT(name)(pid, resource, limit, before);                                                         \
        if (limit)                                                                                                     \
            after_new_limit(resource);                                                                                 \
        return result;                                                                                                 \
    }
SWAP_LIMIT_HOOK(prlimit)
SWAP_LIMIT_HOOK(prlimit64)
