/* The readers of V8's heap meet half-written and stale objects. Here they get a heap of random ones, which point at
 * each other and at a page that cannot be read. */
#include "tests/unit/check.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "agent/unwind/memory.h"

/* Junk can point into AddressSanitizer's own memory, which is readable but which it aborts on. */
static bool is_in_arena(uintptr_t address);
#define memory_read(prober, address, ...) (is_in_arena(address) && memory_read(prober, address, __VA_ARGS__))

// NOLINTBEGIN(bugprone-suspicious-include): the agent is not in the tests' archive
#include "agent/core/room.c"
#include "agent/runtimes/node/awaits.c"
#include "agent/runtimes/node/cache.c"
#include "agent/runtimes/node/code.c"
#include "agent/runtimes/node/functions.c"
#include "agent/runtimes/node/lines.c"
#include "agent/runtimes/node/objects.c"
#include "agent/runtimes/shared/places.c"
// NOLINTEND(bugprone-suspicious-include)

enum { OBJECT_WORDS = 16, OBJECTS = 128, HEAP_BYTES = OBJECTS * OBJECT_WORDS * V8_WORD, HEAPS = 1600 };
enum { SHARED = 200, SCOPE, SCRIPT, TABLE, INSTRUCTIONS, FUNCTION, ASYNC_CALL, PROMISE, REACTION };

struct agent_process agent_process;
struct v8_layout v8_layout = {.shared_type = SHARED,
                              .scope_type = SCOPE,
                              .script_type = SCRIPT,
                              .debug_info_type = TABLE,
                              .table_type = TABLE,
                              .instructions_type = INSTRUCTIONS,
                              .first_function_type = FUNCTION,
                              .last_function_type = FUNCTION,
                              .async_call_type = ASYNC_CALL,
                              .promise_type = PROMISE,
                              .reaction_type = REACTION,
                              .capability_type = TABLE,
                              .function_shared = 24,
                              .shared_name = 16,
                              .shared_script = 32,
                              .scope_locals = 32,
                              .instructions_start = 32,
                              .code_deopt = 16,
                              .code_positions = 24,
                              .code_flags = 44,
                              .code_size = 48,
                              .deopt_literals = 1,
                              .deopt_shared = 2,
                              .deopt_inlinings = 3,
                              .has_unplaced_allocations = true};

static const uint16_t types[] = {0,          1,       2,       3,      5,     8,      9,     10,           11,
                                 13,         26,      SHARED,  SHARED, SCOPE, SCRIPT, TABLE, INSTRUCTIONS, FUNCTION,
                                 ASYNC_CALL, PROMISE, REACTION};
static uint64_t *arena; /* the objects, a page that cannot be read, and the maps */

static bool is_in_arena(uintptr_t address) {
    return address - (uintptr_t)arena < HEAP_BYTES + PROBE_PAGE + PROBE_PAGE / 2;
}

static uint16_t *map_at(size_t index) {
    return (uint16_t *)((char *)arena + HEAP_BYTES + PROBE_PAGE) + index * 8;
}

static uint64_t pick(uint64_t count) {
    static uint64_t state = 1;
    state = v8_key(state, count);
    return (state >> 8) % count;
}

static void fill(uint64_t *heap) {
    for (size_t i = 0; i < HEAP_BYTES / V8_WORD; i++) {
        uint64_t object = (uintptr_t)&heap[pick(OBJECTS + 1) * OBJECT_WORDS];
        uint64_t choices[] = {object + V8_TAG, object + V8_TAG, object + V8_TAG,     object,
                              pick(12) << 32,  pick(12) << 32,  pick(1 << 16) << 32, pick(UINT32_MAX) << 32,
                              pick(UINT32_MAX)};
        bool is_map = i % OBJECT_WORDS == 0 && pick(16);
        heap[i] = is_map ? (uintptr_t)map_at(pick(LENGTH_OF(types))) + V8_TAG : choices[pick(LENGTH_OF(choices))];
    }
}

TEST(a_heap_of_junk_is_read_within_bounds) {
    uint64_t *heap = arena =
        mmap(NULL, HEAP_BYTES + 2 * PROBE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect((char *)heap + HEAP_BYTES, PROBE_PAGE, PROT_NONE), 0);
    assert_true(room_map_tables(0));
    struct segment *segment = mmap(NULL, sizeof *segment, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < LENGTH_OF(types); i++)
        map_at(i)[V8_MAP_TYPE / 2] = types[i];
    unsigned optimized = 0, with_lines = 0, with_awaiters = 0;
    for (uint64_t round = 1; round <= HEAPS; round++) {
        fill(heap);
        for (uintptr_t at = (uintptr_t)heap; at < (uintptr_t)heap + HEAP_BYTES; at += OBJECT_WORDS * V8_WORD) {
            struct v8_reader reader = {.segment = segment, .isolate_salt = round, .address_salt = round};
            reader.is_remote = round % 16 == 0;
            static struct v8_blocks blocks;
            reader.blocks = round % 32 == 0 ? &blocks : NULL;
            v8_await_at(&reader, at, &(struct v8_await){0});
            with_awaiters += v8_awaiter_of(&reader, v8_object_of(&reader, at + V8_TAG)).call != 0;
            struct v8_code code;
            v8_code_at(&reader, at + 40, (uintptr_t)heap, &code);
            assert_in_range(code.depth, 0, V8_MAX_INLINED);
            optimized += code.kind == V8_CODE_OPTIMIZED;
            uint64_t frame = v8_function_frame(&reader, v8_object_of(&reader, at + V8_TAG), (int32_t)pick(10));
            with_lines += frame_form(frame) == FRAME_NAMED && (frame & FRAME_VALUE_MASK);
            v8_reader_close(&reader);
        }
    }
    assert_true(optimized > 0 && with_lines > 0 && with_awaiters > 0); /* the junk is like enough to get to the end */
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_heap_of_junk_is_read_within_bounds)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
