#include "agent/core/next.h"

#include <errno.h>
#include <string.h>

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

/* musl has dropped mmap64 and its like. Its loader gives their callers the plain one, but only if we lack them too. */
static void *find_without_64(const char *name) {
    char plain[32];
    size_t length = strlen(name) - strlen("64");
    if (length >= sizeof plain || strcmp(name + length, "64") != 0)
        return NULL;
    memcpy(plain, name, length);
    plain[length] = '\0';
    return link_find_next(plain);
}

void *next_find(struct next *next) {
    void *function = link_find_next(next->name) ?: find_without_64(next->name);
    if (function)
        next->function = function;
    return function ? function : (void *)missing;
}
