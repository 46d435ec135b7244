/* table.h: a hash table that only grows, from byte strings to ids 0, 1, 2... in order of first sight.
 * Each entry may carry a value of a fixed size, zero at first. Start from {0} or {.value_size = N}.
 * Pointers to keys and values last until the next table_add. Keys are 8-byte aligned and end in a NUL. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/buffer.h"

#define TABLE_NONE UINT32_MAX

struct table {
    size_t value_size;
    uint32_t count;
    /* private */
    struct buffer keys, values;
    struct table_entry *entries;
    size_t entry_capacity;
    uint32_t *slots, slot_count;
};

/* The key's id, or TABLE_NONE when out of memory. `added` may be NULL. */
uint32_t table_add(struct table *table, const void *key, size_t length, bool *added);
uint32_t table_find(const struct table *table, const void *key, size_t length);
/* `length` may be NULL. */
const void *table_key(const struct table *table, uint32_t id, size_t *length);
void *table_value(const struct table *table, uint32_t id);
/* The memory that it holds, for budgets. */
size_t table_bytes(const struct table *table);
/* Leaves it empty and usable. Suits AUTO. */
void table_release(struct table *table);
