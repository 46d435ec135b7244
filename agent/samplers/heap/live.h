/* live.h: the live heap: the samples that have not been freed. This module owns the heap's lock, under which it edits
 * table.h, ranges.h and so blocks.h. An edit that cannot have the lock, as inside another, is left out. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "agent/samplers/heap/blocks.h"

#pragma GCC visibility push(hidden)

/* Adds a sample to `heap` alone. `key` is any address that is unique until heap_forget. */
void heap_keep(const void *key, const struct weighed_stack *sample);
void heap_forget(const void *key);
/* The samples that have keys. Signal-safe. */
uint32_t heap_live_count(void);
/* False if no sample had the first key. */
bool heap_change_key(const void *from, const void *to);

/* The same for anonymous mappings, which can be unmapped in part. */
void heap_keep_mapping(const void *address, size_t size, const struct weighed_stack *sample);
/* True if part of the range was in the profile. */
bool heap_forget_mappings(const void *address, size_t size);

/* The program is ending: what it frees from now on stays in its last profile. */
void heap_freeze(void);

#pragma GCC visibility pop
