/* heap_pages.h: lists the memory that may be pages of V8's heaps, by how it is mapped. For the helper thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

enum { V8_PAGE_BYTES = 256 * 1024, V8_MAX_PAGES = 4096 };

struct v8_pages {
    unsigned count; /* more than V8_MAX_PAGES if they did not all fit */
    uintptr_t starts[V8_MAX_PAGES];
};

/* False if /proc cannot be read. */
bool v8_pages_list(struct v8_pages *pages);

#pragma GCC visibility pop
