#include "agent/hooks/hook.h"

#include <errno.h>

#include "agent/core/link.h"

extern struct next __start_podprof_next[] __attribute__((visibility("hidden")));
extern struct next __stop_podprof_next[] __attribute__((visibility("hidden")));

static long missing(void) {
    errno = ENOSYS;
    return -1;
}

void hooks_resolve(void) {
    for (struct next *next = __start_podprof_next; next < __stop_podprof_next; next++)
        hook_resolve(next);
}

void *hook_resolve(struct next *next) {
    void *function = link_find_next(next->name);
    if (function)
        next->function = function;
    return function ? function : (void *)missing;
}
