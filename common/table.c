#include "common/table.h"

#include <stdlib.h>
#include <string.h>

struct table_entry {
    uint32_t offset, length, hash;
};

static uint64_t seed;

/* Keys come from outside, so the hash must not be predictable. Timing may yet give the seed away, so it is not taken
 * from AT_RANDOM, whose bytes are the stack canary too. */
__attribute__((constructor)) static void choose_seed(void) {
    arc4random_buf(&seed, sizeof seed);
}

static uint64_t mix(uint64_t state, uint64_t word) {
    __uint128_t product = (__uint128_t)(state ^ word) * 0x9e3779b97f4a7c15U;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static uint32_t hash_bytes(const unsigned char *key, size_t length) {
    uint64_t state = mix(seed, length), word;
    for (; length >= sizeof word; key += sizeof word, length -= sizeof word) {
        memcpy(&word, key, sizeof word);
        state = mix(state, word);
    }
    for (word = 0; length; length--)
        word = word << 8 | key[length - 1];
    return (uint32_t)mix(state, word);
}

/* The slot that holds the key's id plus one, or the empty slot where it belongs. */
static uint32_t *find_slot(const struct table *table, const void *key, size_t length, uint32_t hash) {
    for (uint32_t mask = table->slot_count - 1, at = hash & mask;; at = (at + 1) & mask) {
        if (!table->slots[at])
            return &table->slots[at];
        const struct table_entry *entry = &table->entries[table->slots[at] - 1];
        if (entry->hash == hash && entry->length == length &&
            (!length || memcmp(table->keys.data + entry->offset, key, length) == 0))
            return &table->slots[at];
    }
}

static bool grow_slots(struct table *table) {
    uint32_t count = table->slot_count ? table->slot_count * 2 : 16;
    uint32_t *slots = calloc(count, sizeof *slots);
    if (!slots)
        return false;
    for (uint32_t id = 0; id < table->count; id++) {
        uint32_t at = table->entries[id].hash & (count - 1);
        while (slots[at])
            at = (at + 1) & (count - 1);
        slots[at] = id + 1;
    }
    free(table->slots);
    table->slots = slots;
    table->slot_count = count;
    return true;
}

static void append_zeros(struct buffer *buffer, size_t count) {
    memset(buffer->data + buffer->length, 0, count);
    buffer_commit(buffer, count);
}

uint32_t table_add(struct table *table, const void *key, size_t length, bool *added) {
    if (added)
        *added = false;
    if (table->count >= table->slot_count / 2 && !grow_slots(table))
        return TABLE_NONE;
    uint32_t hash = hash_bytes(key, length), *slot = find_slot(table, key, length, hash);
    if (*slot)
        return *slot - 1;

    size_t padding = 8 - length % 8;
    if (length > INT32_MAX || table->keys.length > INT32_MAX || !buffer_reserve(&table->keys, length + padding) ||
        !buffer_reserve(&table->values, table->value_size) ||
        !array_reserve(&table->entries, &table->entry_capacity, table->count + 1, sizeof *table->entries))
        return TABLE_NONE;
    table->entries[table->count] = (struct table_entry){(uint32_t)table->keys.length, (uint32_t)length, hash};
    buffer_append(&table->keys, key, length);
    append_zeros(&table->keys, padding);
    append_zeros(&table->values, table->value_size);
    if (added)
        *added = true;
    *slot = ++table->count;
    return *slot - 1;
}

uint32_t table_find(const struct table *table, const void *key, size_t length) {
    return table->count ? *find_slot(table, key, length, hash_bytes(key, length)) - 1 : TABLE_NONE;
}

const void *table_key(const struct table *table, uint32_t id, size_t *length) {
    if (length)
        *length = table->entries[id].length;
    return table->keys.data + table->entries[id].offset;
}

void *table_value(const struct table *table, uint32_t id) {
    return table->values.data + id * table->value_size;
}

size_t table_bytes(const struct table *table) {
    return table->keys.capacity + table->values.capacity + table->entry_capacity * sizeof *table->entries +
           table->slot_count * sizeof *table->slots;
}

void table_release(struct table *table) {
    buffer_release(&table->keys);
    buffer_release(&table->values);
    free(table->entries);
    free(table->slots);
    *table = (struct table){.value_size = table->value_size};
}
