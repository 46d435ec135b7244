/* link.h: finds symbols in the loaded objects. dlsym will not do: it allocates, clears dlerror, and before glibc 2.34
 * lives in a library that the app may not have. These take the loader's lock, so none is for a signal handler. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

/* The first definition in any object, this one and locally loaded ones included; or NULL. */
void *link_find(const char *name);
/* The first in an object that was loaded after this one. */
void *link_find_next(const char *name);
void *link_find_in_program(const char *name);
void *link_find_in_vdso(const char *name);

struct link_object {
    const char *path;
    uintptr_t bias, low, high;
    const void *program_headers;
    unsigned header_count;
};
/* The object that holds an address. */
bool link_object_at(const void *address, struct link_object *object);
bool link_program(struct link_object *program);
bool link_libc(struct link_object *libc);

static inline bool link_holds(const struct link_object *object, const void *address) {
    return (uintptr_t)address >= object->low && (uintptr_t)address < object->high;
}

struct link_redirect {
    const char *name;
    void *original, *replacement;
    const void *within; /* an address in the only object to change, or NULL */
};
/* In every object loaded so far, points the calls that would reach `original` at `replacement`. */
void link_redirect(const struct link_redirect *redirects, size_t count);

#pragma GCC visibility pop
