/* When a poll or an upload is tried again. */
#include "common/clock.h"
#include "sidecar/upload/road.h"
#include "tests/unit/check.h"

#define NOW (1000 * SECOND)

TEST(polls_back_off_as_googles_agents_do) {
    struct backoff backoff = backoff_for_polls(60 * SECOND);
    backoff_next(&backoff);
    assert_int_equal(backoff.ceiling, 60 * SECOND);
    backoff_next(&backoff);
    assert_int_equal(backoff.ceiling, 78 * SECOND);
    for (int i = 0; i < 20; i++)
        backoff_next(&backoff);
    unsigned quarters[5] = {0};
    for (int i = 0; i < 4000; i++)
        quarters[backoff_next(&backoff) / (900 * SECOND)]++;
    for (int i = 0; i < 4; i++)
        assert_in_range(quarters[i], 800, 1200);
}

static int64_t wait_after(struct lane *lane, struct setback setback) {
    lane_note_setback(lane, &setback);
    return lane_due_time(lane) - setback.now;
}

TEST(a_flush_overrules_the_server_and_the_server_overrules_the_backoff) {
    static const struct {
        const char *name;
        struct setback setback;
        int64_t least, most;
    } cases[] = {
        {"no wish", {.now = NOW}, 0, 2 * SECOND},
        {"a wish", {.now = NOW, .asked_delay = 90 * SECOND}, 90 * SECOND, 90 * SECOND},
        {"a flush", {.now = NOW, .asked_delay = 90 * SECOND, .flushing = true}, FLUSH_RETRY_DELAY, FLUSH_RETRY_DELAY},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct lane lane = lane_new(60 * SECOND);
        int64_t wait = wait_after(&lane, cases[i].setback);
        if (wait < cases[i].least || wait > cases[i].most)
            fail_msg("%s: waits %g s", cases[i].name, (double)wait / SECOND);
    }
}

TEST(the_lanes_of_a_batch_come_back_together) {
    struct lane first = lane_new(60 * SECOND), second = lane_new(60 * SECOND);
    struct setback setback = {.now = NOW};
    lane_note_setback(&first, &setback);
    lane_note_setback(&second, &setback);
    assert_int_equal(lane_due_time(&first), lane_due_time(&second));
}

TEST(a_flush_gives_up_after_three_failures_and_counts_those_of_one_moment_once) {
    struct lane lane = lane_new(60 * SECOND);
    for (int round = 0; round < 2; round++)
        for (int upload = 0; upload < 4; upload++)
            assert_int_equal(wait_after(&lane, (struct setback){.now = NOW + round * SECOND, .flushing = true}),
                             FLUSH_RETRY_DELAY);
    lane_note_setback(&lane, &(struct setback){.now = NOW + 2 * SECOND, .flushing = true});
    assert_int_equal(lane_due_time(&lane), NEVER);
}

TEST(a_turn_ends_our_own_wait_but_not_one_that_the_server_asked_for) {
    struct lane own = lane_new(60 * SECOND), asked = lane_new(60 * SECOND);
    lane_note_setback(&own, &(struct setback){.now = NOW});
    lane_note_setback(&asked, &(struct setback){.now = NOW, .asked_delay = SECOND});
    lane_note_turn(&own);
    lane_note_turn(&asked);
    assert_true(lane_due_time(&own) < NOW);
    assert_int_equal(lane_due_time(&asked), NOW + SECOND);
}

TEST(a_profile_that_keeps_failing_waits_ever_longer_and_the_others_do_not) {
    struct road road = road_new(60 * SECOND);
    road_note_setback(&road, false, &(struct setback){.now = NOW});
    road_note_answer(&road, false, false);
    for (int hour = 1; hour <= 20; hour++) {
        road_note_setback(&road, true, &(struct setback){.now = NOW + hour * (3600 * SECOND)});
        assert_true(lane_due_time(&road.fast) <= NOW);
        road_note_answer(&road, false, false);
    }
    assert_int_equal(road.slow.backoff.ceiling, 300 * SECOND);
}

TEST(the_end_of_an_outage_frees_the_backlog_at_once) {
    struct road road = road_new(60 * SECOND);
    road_note_setback(&road, false, &(struct setback){.now = NOW});
    assert_true(lane_due_time(&road.slow) >= NOW);
    road_note_answer(&road, false, false);
    assert_true(lane_due_time(&road.slow) < NOW);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(polls_back_off_as_googles_agents_do),
        cmocka_unit_test(a_flush_overrules_the_server_and_the_server_overrules_the_backoff),
        cmocka_unit_test(the_lanes_of_a_batch_come_back_together),
        cmocka_unit_test(a_flush_gives_up_after_three_failures_and_counts_those_of_one_moment_once),
        cmocka_unit_test(a_turn_ends_our_own_wait_but_not_one_that_the_server_asked_for),
        cmocka_unit_test(a_profile_that_keeps_failing_waits_ever_longer_and_the_others_do_not),
        cmocka_unit_test(the_end_of_an_outage_frees_the_backlog_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
