#include "agent/runtimes/python/cache.h"

#include "agent/runtimes/python/interpreter.h"
#include "agent/runtimes/shared/memo.h"
#include "agent/runtimes/shared/text.h"

enum { ENTRY_COUNT = 2048, COUNTER_BITS = 10, LARGEST_POOL_BYTES = 1 << 20 };

typedef void destructor(void *object);

static struct memo entries[ENTRY_COUNT];

/* Nothing is ever taken out of the cache. Instead a key holds the number of code objects that have died at its
 * address, so a death leaves the entries out of reach. Addresses share counters, which only costs a miss. */
static _Atomic uint32_t death_counters[1 << COUNTER_BITS];

_Atomic uint32_t python_code_deaths;

static destructor *_Atomic *code_destructor; /* PyCode_Type.tp_dealloc */
static destructor *real_destructor;

static _Atomic uint32_t *deaths_at(uintptr_t code) {
    return &death_counters[code * UINT64_C(0x9e3779b97f4a7c15) >> (64 - COUNTER_BITS)];
}

/* It counts afterwards too, as a watcher's callback sees the object alive again. */
static void count_and_destroy(void *code) {
    ++*deaths_at((uintptr_t)code);
    real_destructor(code);
    python_code_deaths++;
    ++*deaths_at((uintptr_t)code);
}

/* Not once another tool has put its own destructor in place of ours. */
static bool sees_every_death(void) {
    return *code_destructor == count_and_destroy;
}

void python_cache_start(void) {
    /* tp_dealloc follows the type's size, name, basic size and item size. */
    code_destructor = (void *)(python.code_type + python.layout.at.bytes_size + 4 * sizeof(void *));
    real_destructor = *code_destructor;
    *code_destructor = count_and_destroy;
}

/* What is cached holds a place in one segment, so that is in the key too. */
uint64_t python_cache_key(const struct segment *segment, const struct python_frame *frame) {
    uint64_t seed = (uint64_t)agent_process.generation << 32 | *deaths_at(frame->code);
    const uint64_t parts[] = {frame->code, frame->instruction, (uintptr_t)segment};
    return hash_bytes(parts, sizeof parts, seed);
}

uint64_t python_cache_find(uint64_t key) {
    uint64_t described;
    return memo_get(&entries[key % ENTRY_COUNT], key, &described) && sees_every_death() ? described : 0;
}

/* In place of its count of references, a freed object has 0 or a link to a neighbour in its pool. */
static bool is_alive(struct reader *reader, uintptr_t object) {
    uintptr_t first_word = reader_word(reader, object, 0);
    uintptr_t distance = first_word > object ? first_word - object : object - first_word;
    return first_word != 0 && distance > LARGEST_POOL_BYTES;
}

void python_cache_put(struct reader *reader, uint64_t key, uintptr_t code, uint64_t described) {
    if (is_alive(reader, code))
        memo_put(&entries[key % ENTRY_COUNT], key, described);
}
