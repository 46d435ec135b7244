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
        uint64_t bytes_left;
    } cuts[] = {
        {"just before it", 0, 10, false, 1000}, {"its middle", 14, 2, true, 800},
        {"the gap again", 14, 2, false, 800},   {"across the gap", 13, 4, true, 600},
        {"over its end", 19, 5, true, 500},     {"all the rest", 0, 30, true, 0},
    };
    struct weighed_stack sample = sample_of(1000);
    ranges_add(10 * PROBE_PAGE, 10 * PROBE_PAGE, &sample);
    for (size_t i = 0; i < LENGTH_OF(cuts); i++) {
        bool is_found = ranges_remove(cuts[i].first_page * PROBE_PAGE, cuts[i].pages * PROBE_PAGE);
        if (is_found != cuts[i].is_found || live_bytes() != cuts[i].bytes_left)
            fail_msg("%s: found %d, and left %lu bytes", cuts[i].name, is_found, live_bytes());
    }
    assert_false(ranges_exist());
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(filter_misses_no_live_sample_at_any_size, start_empty),
        cmocka_unit_test(filter_tables_carry_their_shifts_and_do_not_overlap),
        cmocka_unit_test_setup(sample_whose_free_was_missed_is_replaced_in_the_same_block, start_empty),
        cmocka_unit_test_setup(what_is_left_of_a_mapping_keeps_its_share, start_empty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
