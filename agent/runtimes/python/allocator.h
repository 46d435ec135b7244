/* allocator.h: CPython's own way to replace its allocators. */
#pragma once

#include <stddef.h>

enum domain { DOMAIN_RAW, DOMAIN_MEMORY, DOMAIN_OBJECTS };

/* PyMemAllocatorEx, which has not changed since 3.5. */
struct allocator {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *(*calloc)(void *context, size_t count, size_t size);
    void *(*realloc)(void *context, void *address, size_t size);
    void (*free)(void *context, void *address);
};

struct allocator_api {
    void (*get)(enum domain, struct allocator *), (*set)(enum domain, const struct allocator *);
};
