/* The live heap's tables, judged by what the sidecar would find in the segment. */
#include "tests/unit/check.h"

// NOLINTBEGIN(bugprone-suspicious-include): the agent is not in the tests' archive
#include "agent/core/room.c"
#include "agent/samplers/heap/blocks.c"
#include "agent/samplers/heap/filter.c"
#include "agent/samplers/heap/ranges.c"
#include "agent/samplers/heap/table.c"
// NOLINTEND(bugprone-suspicious-include)

static struct segment segment;

void agent_report(const char *sentence) {
    fail_msg("reported: %s", sentence);
}

/* A kernel in which the pages from `used_from` up to `used_to` are in memory. */
static uintptr_t used_from, used_to;

bool residency_is_told(void) {
    return true;
}

void residency_begin(uintptr_t end UNUSED) {}

int64_t resident_bytes(uintptr_t start, uintptr_t end) {
    return MAX((int64_t)MIN(end, used_to) - (int64_t)MAX(start, used_from), 0);
}

static int start_empty(void **state UNUSED) {
    assert_true(entries || room_map_tables(0));
    table_empty();
    ranges_empty();
    memset(&segment, 0, sizeof segment);
    blocks_start(&segment, HEAP_WORDS);
    return 0;
}

static uint64_t live_bytes(void) {
    uint64_t sum = 0;
    for (uint32_t at = 0; at < segment.header.heap_used;) {
        const struct heap_block *block = (const struct heap_block *)&segment.heap[at];
        sum += block->bytes;
        at += HEADER_WORDS + block->capacity;
    }
    return sum;
}

static struct weighed_stack sample_of(uint64_t bytes) {
    static const uint64_t frames[] = {1, 2, 3};
    return (struct weighed_stack){.bytes = bytes, .objects = 1, .depth = LENGTH_OF(frames), .frames = frames};
}

static uintptr_t address_of(unsigned index) {
    return 0x7f0000000000 + (uintptr_t)index * 48;
}

TEST(filter_misses_no_live_sample_at_any_size) {
    enum { SAMPLES = 40000 };
    struct weighed_stack sample = sample_of(10);
    for (unsigned i = 0; i < SAMPLES; i++)
        table_add(address_of(i), &sample);
    assert_int_equal(heap_filter_shift(heap_filter), LAST_SHIFT);
    for (unsigned i = 0; i < SAMPLES; i += 2)
        table_remove(address_of(i));

    unsigned false_alarms = 0;
    for (unsigned i = 0; i < SAMPLES; i++) {
        bool is_live = i % 2, may_be = heap_may_hold((const void *)address_of(i));
        assert_int_equal(table_has(address_of(i)), is_live);
        assert_true(may_be || !is_live);
        false_alarms += may_be && !is_live;
    }
    assert_in_range(false_alarms, 0, SAMPLES / 2 / 100);
    assert_int_equal(live_bytes(), SAMPLES / 2 * 10);
}

TEST(filter_tables_carry_their_shifts_and_do_not_overlap) {
    for (unsigned shift = FIRST_SHIFT; shift >= LAST_SHIFT; shift--) {
        assert_int_equal(heap_filter_shift(&tables[PLACE(shift)]), shift);
        assert_true(PLACE(shift) + BITS(shift) / 8 <= END_OF(shift));
    }
}

TEST(sample_whose_free_was_missed_is_replaced_in_the_same_block) {
    struct weighed_stack first = sample_of(10), second = sample_of(7);
    table_add(address_of(0), &first);
    uint32_t words = segment.header.heap_used;
    table_add(address_of(0), &second);
    assert_int_equal(live_bytes(), 7);
    assert_int_equal(segment.header.heap_used, words);
}

TEST(what_is_left_of_a_mapping_keeps_its_share) {
    static const struct {
        const char *name;
        unsigned first_page, pages;
        bool is_found;
        uint64_t pages_left;
    } cuts[] = {
        {"just before it", 0, 10, false, 10}, {"its middle", 14, 2, true, 8},   {"the gap again", 14, 2, false, 8},
        {"across the gap", 13, 4, true, 6},   {"over its end", 19, 5, true, 5}, {"all the rest", 0, 30, true, 0},
    };
    struct weighed_stack sample = sample_of(3 * 10 * PROBE_PAGE);
    ranges_add(10 * PROBE_PAGE, 10 * PROBE_PAGE, MAPPING_OF_BUFFER, &sample);
    used_from = 0, used_to = 100 * PROBE_PAGE;
    ranges_recount(0, RECOUNT_ALL);
    for (size_t i = 0; i < LENGTH_OF(cuts); i++) {
        bool is_found = ranges_remove(cuts[i].first_page * PROBE_PAGE, cuts[i].pages * PROBE_PAGE) != MAPPING_NONE;
        if (is_found != cuts[i].is_found || live_bytes() != 3 * cuts[i].pages_left * PROBE_PAGE)
            fail_msg("%s: found %d, and left %lu bytes", cuts[i].name, is_found, live_bytes());
    }
    assert_false(ranges_exist());
}

/* Returns the start of the last range that has newly filled. */
static uintptr_t recount_all(void) {
    uintptr_t filled_at = 0;
    for (unsigned index = 0; index < range_count; index++)
        filled_at = ranges_recount(index, RECOUNT_ALL).newly_filled ?: filled_at;
    return filled_at;
}

TEST(arena_is_counted_as_it_fills_and_empties) {
    const uintptr_t start = 1UL << 40, size = 3UL << 30;
    struct weighed_stack sample = sample_of(size);
    ranges_add(start, size, MAPPING_ARENA, &sample);
    used_from = used_to = start;
    assert_int_equal(recount_all(), 0);
    assert_int_equal(live_bytes(), 0);

    used_to = start + 4 * CHUNK;
    assert_int_equal(recount_all(), start);
    used_to = start + 9 * CHUNK;
    assert_int_equal(recount_all(), start + 4 * CHUNK);
    assert_int_equal(recount_all(), 0);
    ranges_hand_over(start + 4 * CHUNK, &(uint64_t){7}, 1);
    assert_int_equal(live_bytes(), 9 * CHUNK);

    used_from = start + 2 * CHUNK;
    assert_int_equal(recount_all(), 0);
    assert_int_equal(live_bytes(), 7 * CHUNK);
    assert_int_equal(ranges_remove(start, size), MAPPING_ARENA);
    assert_int_equal(live_bytes(), 0);
    assert_false(ranges_exist());
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(filter_misses_no_live_sample_at_any_size, start_empty),
        cmocka_unit_test(filter_tables_carry_their_shifts_and_do_not_overlap),
        cmocka_unit_test_setup(sample_whose_free_was_missed_is_replaced_in_the_same_block, start_empty),
        cmocka_unit_test_setup(what_is_left_of_a_mapping_keeps_its_share, start_empty),
        cmocka_unit_test_setup(arena_is_counted_as_it_fills_and_empties, start_empty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
