#include "collector/query/pick.h"
#include "tests/unit/check.h"

TEST(an_even_pick_covers_the_time_and_every_deployment_that_takes_turns) {
    struct store_match items[1000];
    for (int64_t i = 0; i < 1000; i++)
        items[i] = (struct store_match){.id = 999 - i, .start = 999 - i};
    struct store_matches matches = {.items = items, .count = 1000};
    pick_evenly(&matches, 250);
    assert_int_equal(matches.count, 250);
    unsigned by_stretch[250] = {0}, by_turn[4] = {0}, late_among_first = 0;
    for (size_t i = 0; i < matches.count; i++) {
        assert_int_equal(by_stretch[items[i].start / 4]++, 0);
        by_turn[items[i].start % 4]++;
        late_among_first += i < 50 && items[i].start >= 500;
    }
    for (size_t turn = 0; turn < 4; turn++)
        assert_in_range(by_turn[turn], 40, 85);
    assert_in_range(late_among_first, 15, 35);
}

TEST(a_window_weighs_its_rate_and_a_snapshot_its_amount) {
    struct store_match items[] = {{.id = 1, .duration = 10 * SECOND, .total = 50},
                                  {.id = 2, .duration = SECOND, .total = 9}};
    for (int is_snapshot = 0; is_snapshot < 2; is_snapshot++) {
        struct store_matches matches = {.items = items, .count = 2};
        pick_heaviest(&matches, 1, is_snapshot);
        assert_int_equal(matches.count, 1);
        assert_int_equal(items[0].id, is_snapshot ? 1 : 2);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_even_pick_covers_the_time_and_every_deployment_that_takes_turns),
        cmocka_unit_test(a_window_weighs_its_rate_and_a_snapshot_its_amount),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
