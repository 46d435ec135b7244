#include "agent/runtimes/python/cache.h"

#include "agent/runtimes/python/interpreter.h"

enum { ENTRY_COUNT = 2048, DEATH_BITS = 10, LARGEST_POOL = 1 << 20 };

typedef void destructor(void *object);

/* An entry is whole when `check` is its key and its frame XORed together. */
static struct { _Atomic uint64_t check, described; } entries[ENTRY_COUNT];
static _Atomic uint32_t deaths[1 << DEATH_BITS];
static destructor *next_destructor, *_Atomic *destructor_slot;

static _Atomic uint32_t *deaths_at(uintptr_t code) {
    return &deaths[code * UINT64_C(0x9e3779b97f4a7c15) >> (64 - DEATH_BITS)];
}

/* Afterwards too, as a watcher's callback sees the object alive again. */
static void destroy_code(void *code) {
    ++*deaths_at((uintptr_t)code);
    next_destructor(code);
    ++*deaths_at((uintptr_t)code);
}

void python_cache_start(void) {
    /* tp_dealloc follows the type's size, name, basic size and item size. */
    destructor_slot = (void *)(python.code_type + python.layout.at.bytes_size + 4 * sizeof(void *));
    next_destructor = *destructor_slot;
    *destructor_slot = destroy_code;
}

uint64_t python_cache_key(const struct segment *segment, const struct python_frame *frame) {
    uint64_t ages = (uint64_t)agent_process.generation << 32 | *deaths_at(frame->code);
    const uint64_t parts[] = {frame->code, frame->instruction, (uintptr_t)segment};
    return python_hash((const char *)parts, sizeof parts, ages);
}

uint64_t python_cache_find(uint64_t key) {
    uint64_t described = atomic_load_explicit(&entries[key % ENTRY_COUNT].described, memory_order_relaxed);
    uint64_t check = atomic_load_explicit(&entries[key % ENTRY_COUNT].check, memory_order_relaxed);
    return check == (key ^ described) && *destructor_slot == destroy_code ? described : 0;
}

void python_cache_put(struct reader *reader, uint64_t key, uintptr_t code, uint64_t described) {
    /* A copy may be older than the key. In place of its count, a freed object has 0 or a link to a neighbour. */
    uintptr_t count = reader->copies ? 0 : reader_word(reader, code, 0);
    if (!count || count - code + LARGEST_POOL < 2 * LARGEST_POOL)
        return;
    atomic_store_explicit(&entries[key % ENTRY_COUNT].described, described, memory_order_relaxed);
    atomic_store_explicit(&entries[key % ENTRY_COUNT].check, key ^ described, memory_order_relaxed);
}
