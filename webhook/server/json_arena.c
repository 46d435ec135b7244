#include "webhook/server/json_arena.h"

#include <cjson/cJSON.h>
#include <stdalign.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { KEPT_BYTES = 256 << 10 };

static char *block;
static size_t capacity, used;

static void *allocate(size_t size) {
    if (size >= capacity - used)
        return NULL;
    void *memory = block + used;
    used += (size + alignof(cJSON) - 1) / alignof(cJSON) * alignof(cJSON);
    return memory;
}

static void deallocate(void *memory) {
    if ((uintptr_t)memory - (uintptr_t)block >= capacity)
        free(memory);
}

static void map_block(void) {
    void *mapped = mmap(NULL, JSON_ARENA_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        return;
    madvise(mapped, JSON_ARENA_BYTES, MADV_NOHUGEPAGE);
    block = mapped;
    capacity = JSON_ARENA_BYTES;
}

void json_arena_begin(void) {
    if (!block)
        map_block();
    used = 0;
    if (block)
        cJSON_InitHooks(&(cJSON_Hooks){allocate, deallocate});
}

void json_arena_end(void) {
    cJSON_InitHooks(NULL);
    if (used > KEPT_BYTES) /* one large review must not stay resident */
        madvise(block + KEPT_BYTES, capacity - KEPT_BYTES, MADV_DONTNEED);
}
