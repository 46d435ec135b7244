#include "collector/api/rota.h"
#include "tests/unit/check.h"

#define MINUTE (60 * SECOND)
#define BIT(type) (1U << (type))

enum { MOST_AGENTS = 50, MINUTES = 1440 };

struct tally {
    unsigned by_type[API_TYPE_END], by_agent[MOST_AGENTS], by_both[MOST_AGENTS][API_TYPE_END];
};

/* A day in steps of a second. An agent is away for ten seconds after each timed turn. */
static struct tally simulate(size_t count, const unsigned *types, size_t type_sets) {
    struct rota rota;
    struct rota_waiter agents[MOST_AGENTS];
    int64_t returns[MOST_AGENTS] = {0};
    struct tally tally = {0};
    rota_init(&rota, MINUTE, 0);
    for (int64_t now = 0; now < MINUTES * MINUTE; now += SECOND) {
        for (size_t i = 0; i < count; i++) {
            if (returns[i] == now) {
                agents[i].types = types[i % type_sets];
                rota_join(&rota, &agents[i], now);
            }
        }
        enum api_type type;
        for (struct rota_waiter *picked; (picked = rota_pick(&rota, now, &type));) {
            assert_true(picked->types & BIT(type));
            rota_leave(&rota, picked);
            returns[picked - agents] = now + (api_type_is_snapshot(type) ? 1 : 10) * SECOND;
            tally.by_type[type]++;
            tally.by_agent[picked - agents]++;
            tally.by_both[picked - agents][type]++;
        }
    }
    return tally;
}

TEST(fifty_agents_yield_one_profile_a_minute_for_each_type_in_equal_parts) {
    const unsigned types = BIT(api_type_find("cpu")) | BIT(api_type_find("wall")) | BIT(api_type_find("heap"));
    struct tally tally = simulate(50, &types, 1);
    for (enum api_type type = API_TYPE_FIRST; type < API_TYPE_END; type++)
        assert_int_equal(tally.by_type[type], types & BIT(type) ? MINUTES : 0);
    for (size_t i = 0; i < 50; i++) {
        assert_in_range(tally.by_agent[i], 3 * MINUTES / 50, 3 * MINUTES / 50 + 1);
        assert_true(tally.by_both[i][api_type_find("cpu")] && tally.by_both[i][api_type_find("wall")] &&
                    tally.by_both[i][api_type_find("heap")]);
    }
}

TEST(two_agents_do_not_settle_on_one_type_each) {
    const unsigned types = BIT(api_type_find("cpu")) | BIT(api_type_find("wall"));
    assert_in_range(simulate(2, &types, 1).by_both[0][api_type_find("cpu")], MINUTES / 3, 2 * MINUTES / 3);
}

TEST(a_lone_agent_keeps_up_with_every_type) {
    const unsigned types = (BIT(API_TYPE_END) - 2) & ~BIT(API_TYPE_PEAK_HEAP);
    struct tally tally = simulate(1, &types, 1);
    for (enum api_type type = API_TYPE_FIRST; type < API_TYPE_END; type++)
        if (types & BIT(type))
            assert_in_range(tally.by_type[type], MINUTES * 9 / 10, MINUTES);
}

TEST(a_type_that_one_agent_has_is_not_held_up_by_the_others) {
    const unsigned types[] = {BIT(api_type_find("cpu")), BIT(api_type_find("cpu")), BIT(api_type_find("heap"))};
    assert_int_equal(simulate(3, types, 3).by_both[2][api_type_find("heap")], MINUTES);
}

TEST(missed_turns_are_not_made_up_for) {
    struct rota rota;
    struct rota_waiter agent = {.types = BIT(api_type_find("cpu"))};
    enum api_type type;
    rota_init(&rota, MINUTE, 0);
    assert_int_equal(rota_next_due(&rota), INT64_MAX);
    rota_join(&rota, &agent, HOUR);
    assert_ptr_equal(rota_pick(&rota, HOUR, &type), &agent);
    assert_null(rota_pick(&rota, HOUR + MINUTE - 1, &type));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fifty_agents_yield_one_profile_a_minute_for_each_type_in_equal_parts),
        cmocka_unit_test(two_agents_do_not_settle_on_one_type_each),
        cmocka_unit_test(a_lone_agent_keeps_up_with_every_type),
        cmocka_unit_test(a_type_that_one_agent_has_is_not_held_up_by_the_others),
        cmocka_unit_test(missed_turns_are_not_made_up_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
