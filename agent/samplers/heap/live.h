/* live.h: the live heap: the samples that have not been freed. This module owns the heap's lock, under which it edits
 * table.h, ranges.h and so blocks.h. An edit that cannot have the lock, as inside another, is left out. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "agent/samplers/heap/ranges.h"

#pragma GCC visibility push(hidden)

/* Adds a sample to `heap` alone. `key` is any address that is unique until heap_forget. */
void heap_keep(const void *key, const struct weighed_stack *sample);
void heap_forget(const void *key);
/* The samples that have keys. Signal-safe. */
uint32_t heap_live_count(void);
/* False if no sample had the first key. */
bool heap_change_key(const void *from, const void *to);

/* The same for anonymous mappings, which can be unmapped in part. */
void heap_keep_mapping(const void *address, size_t size, enum mapping_kind kind, const struct weighed_stack *sample);
/* Returns the kind of a part that was in the profile. */
enum mapping_kind heap_forget_mappings(const void *address, size_t size);
/* As in ranges.h. Signal-safe. */
struct recounted heap_recount_mapping(unsigned index, enum recount_manner manner);
void heap_hand_mapping_over(uintptr_t start, const uint64_t *frames, unsigned depth);
/* False if an edit would have to wait. */
bool heap_is_at_rest(void);

/* The program is ending: what it frees from now on stays in its last profile. */
void heap_freeze(void);

#pragma GCC visibility pop
