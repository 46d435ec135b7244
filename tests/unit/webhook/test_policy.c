#include "tests/unit/check.h"

#include "webhook/decisions/policy/policy.h"
#include "webhook/decisions/text/words.h"

#define APRIL_1_2027 INT64_C(1806537600)
#define DAY INT64_C(86400)

TEST(a_rule_lasts_through_its_last_day_with_two_weeks_of_notice) {
    struct term term = {0};
    assert_int_equal(term_state_at(&term, INT64_MAX), TERM_RUNNING);
    assert_true(term_parse("2027-03-31", &term));
    assert_int_equal(term_state_at(&term, APRIL_1_2027 - 14 * DAY - 1), TERM_RUNNING);
    assert_int_equal(term_state_at(&term, APRIL_1_2027 - 14 * DAY), TERM_ENDING);
    assert_int_equal(term_state_at(&term, APRIL_1_2027 - 1), TERM_ENDING);
    assert_int_equal(term_state_at(&term, APRIL_1_2027), TERM_ENDED);
}

TEST(a_last_day_is_read_only_if_it_can_mean_one_day) {
    for (const char *const *text = WORDS("2027-03-31", " 2027-3-31 ", "2027/03/31", "2027-03-31T00:00:00Z"); *text;
         text++) {
        struct term term = {0};
        if (!term_parse(*text, &term) || term.end != APRIL_1_2027 || !text_is(term.last_day, "2027-03-31"))
            fail_msg("%s was misread", *text);
    }
    for (const char *const *text = WORDS("", "2027", "2027-02-29", "2027-13-01", "27-03-31", "03/04/2027", "03/04/27",
                                         "2027-03-31T12:00:00Z", "2027-03-311", "soon");
         *text; text++)
        if (term_parse(*text, &(struct term){0}))
            fail_msg("%s was taken for a date", *text);
}

TEST(an_ended_rule_gives_way_to_the_next) {
    static const char text[] = "rules: [{until: 2027-03-31, reason: migration, mode: audit}, {mode: deny}]";
    struct policy *policy = policy_parse(text, strlen(text), &(struct error){0});
    assert_non_null(policy);
    assert_string_equal(policy_rule_for(policy, "shop", "cart", APRIL_1_2027 - 1)->reason, "migration");
    assert_int_equal(policy_rule_for(policy, "shop", "cart", APRIL_1_2027)->mode, MODE_DENY);
    policy_free(policy);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rule_lasts_through_its_last_day_with_two_weeks_of_notice),
        cmocka_unit_test(a_last_day_is_read_only_if_it_can_mean_one_day),
        cmocka_unit_test(an_ended_rule_gives_way_to_the_next),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
