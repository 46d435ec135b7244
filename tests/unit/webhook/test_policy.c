#include "tests/unit/check.h"

#include <regex.h>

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
    for (const char *const *text =
             WORDS("2027-03-31", " 2027-3-31 ", "2027/03/31", "31 Mar 2027", "March 31, 2027", "2027-03-31T00:00:00Z");
         *text; text++) {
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

static void generate(const char *const *pieces, size_t count, unsigned *seed, char *out) {
    *out = '\0';
    for (int left = 1 + rand_r(seed) % 8; left > 0; left--)
        out = stpcpy(out, pieces[(size_t)rand_r(seed) % count]);
}

TEST(a_pattern_means_what_it_does_to_libc) {
    static const char *const syntax[] = {
        "a",      "1",    "v",     ".",           "\\.",      "-",       "(",   "(",   ")",   ")",   "|",   "*",
        "+",      "?",    "{2}",   "{1,2}",       "{,2}",     "{2,}",    "{0}", "}",   "^",   "$",   "]",   "[a-z]",
        "[^0-9]", "[]a]", "[+--]", "[[:alpha:]]", "[[.-.]1]", "[[=a=]]", "\\<", "\\>", "\\`", "\\'", "\\+", "#"};
    static const char *const letters[] = {"a", "1", "v", ".", "-", "+", "_"};
    unsigned seed = 1, matched = 0, missed = 0;
    for (int i = 0; i < 20000; i++) {
        char text[128], subject[16];
        generate(syntax, COUNT_OF(syntax), &seed, text);
        struct error err;
        struct pattern *pattern = pattern_compile(text, &err);
        if (!pattern && strstr(err.text, "nothing to repeat")) /* libc would take a** and a+? */
            continue;
        regex_t reference;
        if ((regcomp(&reference, text, REG_EXTENDED | REG_NOSUB) == 0) != (pattern != NULL))
            fail_msg("%s is taken by only one", text);
        for (int j = 0; pattern && j < 10; j++) {
            generate(letters, COUNT_OF(letters), &seed, subject);
            bool is_match = pattern_matches(pattern, subject);
            if (is_match != (regexec(&reference, subject, 0, NULL, 0) == 0))
                fail_msg("%s differs on %s", text, subject);
            ++*(is_match ? &matched : &missed);
        }
        if (pattern)
            regfree(&reference);
        pattern_free(pattern);
    }
    assert_true(matched > 5000 && missed > 5000);
}

TEST(a_pattern_that_would_backtrack_for_ever_still_gives_its_answer) {
    char subject[129] = {[0 ... 127] = '1'};
    for (const char *const *text =
             WORDS("^(\\d+\\.?)+x|1$", "^(\\d?){0,300}$", "^(\\w+){100}$", "^(1|11)*[a-z]|^1{128}$");
         *text; text++) {
        struct pattern *pattern = pattern_compile(*text, &(struct error){0});
        subject[127] = '1';
        assert_true(pattern && pattern_matches(pattern, subject));
        subject[127] = '-';
        assert_false(pattern_matches(pattern, subject));
        pattern_free(pattern);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rule_lasts_through_its_last_day_with_two_weeks_of_notice),
        cmocka_unit_test(a_last_day_is_read_only_if_it_can_mean_one_day),
        cmocka_unit_test(an_ended_rule_gives_way_to_the_next),
        cmocka_unit_test(a_pattern_means_what_it_does_to_libc),
        cmocka_unit_test(a_pattern_that_would_backtrack_for_ever_still_gives_its_answer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
