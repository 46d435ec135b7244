/* memory.h: reads addresses that may be junk, with no fault handler and no descriptor. Signal-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "agent/arch/system.h"

/* On the signal handler's path. The linker puts these side by side. */
#define HOT __attribute__((hot))

static inline void memory_prefetch(const void *start, size_t size) {
    for (size_t offset = 0; offset < size; offset += 64)
        __builtin_prefetch((const char *)start + offset);
}

typedef uintptr_t __attribute__((aligned(1), may_alias)) any_word;

enum { PROBE_PAGE = 4096, PROBES_KEPT = 8 };

/* Remembers the pages that it has probed, so it must not outlive one sample. Start from {0}. */
struct prober {
    uintptr_t pages[PROBES_KEPT];
};

/* Asks the kernel, at the cost of one cheap system call for each page not yet seen. */
bool memory_readable(struct prober *prober, uintptr_t address, size_t size);
bool memory_read(struct prober *prober, uintptr_t address, void *out, size_t size);
/* The length of the string, or of its first `limit` bytes; 0 if it cannot be read. */
size_t memory_string_length(struct prober *prober, uintptr_t address, size_t limit);
/* A descriptor for pread, which cannot fault, or a negative errno. */
int memory_open(void);
/* False in a sandbox that answers probes in its own way. Nothing then counts as readable. */
bool memory_probes_work(void);
