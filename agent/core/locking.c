#include "agent/core/locking.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "agent/arch/system.h"
#include "agent/core/room.h"
#include "agent/unwind/maps.h"

/* ---- The mappings ---- */

enum visit { ONLY_COUNT, LOCK_NOW, LOCK_ON_FAULT };

/* As in mlockall, a range that cannot be locked or filled is no error. */
static size_t visit_range(uintptr_t start, uintptr_t end, enum visit visit) {
    if (start >= end)
        return 0;
    if (visit == LOCK_NOW)
        system_call(SYS_mlock, start, end - start);
    else if (visit == LOCK_ON_FAULT)
        system_call(SYS_mlock2, start, end - start, MLOCK_ONFAULT);
    return end - start;
}

/* Returns how many bytes the app has. The kernel may have joined a mapping of its own to one of ours. */
static size_t visit_app_memory(long fd, enum visit visit) {
    char text[512] = {0};
    struct maps maps = {.fd = fd, .text = text, .size = sizeof text};
    struct maps_line mapping = {0};
    struct room_range ours = {0};
    size_t bytes = 0;
    system_call(SYS_lseek, fd, 0, SEEK_SET);
    while (maps_next(&maps, &mapping)) {
        for (uintptr_t at = mapping.start; at < mapping.end; at = ours.end) {
            if (ours.end <= at)
                ours = room_after(at);
            bytes += visit_range(at, MIN(mapping.end, ours.start), visit);
        }
    }
    return bytes;
}

/* ---- The call ---- */

static void unlock_ours(void) {
    for (struct room_range ours = room_after(0); ours.start != UINTPTR_MAX; ours = room_after(ours.end))
        system_call(SYS_munlock, ours.start, ours.end - ours.start);
}

static bool fits_limit(long maps) {
    struct rlimit limit = {0};
    system_call(SYS_prlimit64, 0, RLIMIT_MEMLOCK, NULL, &limit);
    return visit_app_memory(maps, ONLY_COUNT) <= limit.rlim_cur;
}

static int lock_range_by_range(int (*next)(int flags), int flags, long maps) {
    int saved_errno = errno;
    /* This fills nothing, and has the kernel judge the flags and the app's right. Only its sum has ours in it. */
    if (next(flags | MCL_ONFAULT) == 0)
        unlock_ours();
    else if (errno == EINVAL) /* the flags, or a kernel that cannot wait for a fault */
        return next(flags);
    else if (errno != ENOMEM || !fits_limit(maps))
        return -1;
    errno = saved_errno;
    if (flags & MCL_FUTURE && next(flags & ~MCL_CURRENT) != 0)
        return -1;
    visit_app_memory(maps, flags & MCL_ONFAULT ? LOCK_ON_FAULT : LOCK_NOW);
    return 0;
}

int lock_app_memory(int (*next)(int flags), int flags) {
    bool can_lock_ranges = flags & MCL_CURRENT && !system_call_is_forbidden(SYS_mlock) &&
                           !system_call_is_forbidden(SYS_mlock2) && !system_call_is_forbidden(SYS_read);
    long maps = can_lock_ranges ? system_call(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC) : -1;
    if (maps < 0)
        return next(flags);
    int result = lock_range_by_range(next, flags, maps);
    system_call(SYS_close, maps);
    return result;
}
