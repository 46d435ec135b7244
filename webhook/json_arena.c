#include "webhook/json_arena.h"

#include <cjson/cJSON.h>
#include <stdalign.h>
#include <stdint.h>
#include <stdlib.h>

static alignas(cJSON) char block[JSON_ARENA_BYTES];
static size_t used;

static void *allocate(size_t size) {
    if (size >= sizeof block - used)
        return malloc(size);
    void *memory = block + used;
    used += (size + alignof(cJSON) - 1) / alignof(cJSON) * alignof(cJSON);
    return memory;
}

static void deallocate(void *memory) {
    if ((uintptr_t)memory - (uintptr_t)block >= sizeof block)
        free(memory);
}

void json_arena_begin(void) {
    used = 0;
    cJSON_InitHooks(&(cJSON_Hooks){allocate, deallocate});
}

void json_arena_end(void) {
    cJSON_InitHooks(NULL);
}
