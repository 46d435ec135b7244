#include "agent/core/next.h"

#include <errno.h>

#include "agent/core/link.h"

extern struct next __start_podprof_next[] __attribute__((visibility("hidden")));
extern struct next __stop_podprof_next[] __attribute__((visibility("hidden")));

static long missing(void) {
    errno = ENOSYS;
    return -1;
}

void next_find_all(void) {
    for (struct next *next = __start_podprof_next; next < __stop_podprof_next; next++)
        next_find(next);
}

void *next_find(struct next *next) {
    void *function = link_find_next(next->name);
    if (function)
        next->function = function;
    return function ? function : (void *)missing;
}
