/* The decisions about requests and replies. Nothing here opens a connection. */
#include <string.h>

#include "common/clock.h"
#include "common/pprof/pprof.h"
#include "sidecar/backends/cloud_api.h"
#include "sidecar/backends/pyroscope.h"
#include "sidecar/backends/verdict.h"
#include "sidecar/upload/backoff.h"
#include "tests/unit/check.h"

#define ERROR(members) "{\"error\":{" members "}}"
#define LINKED "p@demo.iam.gserviceaccount.com"

static struct buffer borrow(const char *text) {
    return (struct buffer){.data = (char *)text, .length = strlen(text)};
}

static struct verdict judge(int status, const char *headers, const char *body, const char *account) {
    const struct sidecar_config config = {.backend = {.kind = BACKEND_GOOGLE, .endpoint = "https://api.example"}};
    struct origin origin = {.config = &config, .project = "demo", .credentials = "metadata"};
    snprintf(origin.account, sizeof origin.account, "%s", account);
    struct verdict verdict;
    verdict_of_reply(&origin, &(struct http_reply){status, .headers = borrow(headers), .body = borrow(body)}, &verdict);
    return verdict;
}

TEST(each_refusal_gets_its_cause_and_cure) {
    static const struct {
        int status;
        const char *body, *account;
        enum action action;
        enum cause cause;
        const char *words;
    } cases[] = {
        {403, ERROR("\"message\":\"Cloud Profiler API has not been used in project 1 before or it is disabled.\""),
         LINKED, ACTION_RETRY, CAUSE_API_DISABLED, "services enable cloudprofiler.googleapis.com --project demo"},
        {403, ERROR("\"details\":[7,{\"reason\":\"SERVICE_DISABLED\"}]"), LINKED, ACTION_RETRY, CAUSE_API_DISABLED, ""},
        {403, ERROR("\"message\":\"The caller does not have permission\""), LINKED, ACTION_RETRY, CAUSE_ROLE_MISSING,
         "--role roles/cloudprofiler.agent --member serviceAccount:" LINKED},
        {403, "", "demo.svc.id.goog", ACTION_RETRY, CAUSE_NOT_LINKED, "iam.gke.io/gcp-service-account"},
        {401, "", "demo.svc.id.goog", ACTION_RETRY, CAUSE_NOT_LINKED, "roles/iam.workloadIdentityUser"},
        {403, ERROR("\"message\":\"Request had insufficient authentication scopes.\""), LINKED, ACTION_RETRY,
         CAUSE_NOT_LINKED, "hostNetwork"},
        {401, "", LINKED, ACTION_RETRY, CAUSE_UNAUTHENTICATED, "still exists"},
        {403, ERROR("\"errors\":[{\"reason\":\"rateLimitExceeded\"}]"), LINKED, ACTION_RETRY, CAUSE_QUOTA, "Raise"},
        {429, "slow down", LINKED, ACTION_RETRY, CAUSE_QUOTA, "slow down"},
        {409, ERROR("\"status\":\"ALREADY_EXISTS\""), LINKED, ACTION_DONE, CAUSE_NONE, ""},
        {409, ERROR("\"status\":\"ABORTED\""), LINKED, ACTION_RETRY, CAUSE_NONE, ""},
        {409, "<html>", LINKED, ACTION_RETRY, CAUSE_SERVER_ERROR, ""},
        {400, "{\"message\":\"bad target\"}", LINKED, ACTION_DROP, CAUSE_REFUSED, "bad target"},
        {413, "", LINKED, ACTION_DROP, CAUSE_REFUSED, "answered 413."},
        {404, "", LINKED, ACTION_RETRY, CAUSE_WRONG_ENDPOINT, "https://api.example"},
        {307, "", LINKED, ACTION_RETRY, CAUSE_WRONG_ENDPOINT, "not followed"},
        {503, "\xff%s%n", LINKED, ACTION_RETRY, CAUSE_SERVER_ERROR, "?%s%n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct verdict got = judge(cases[i].status, "", cases[i].body, cases[i].account);
        if (got.action != cases[i].action || got.problem.cause != cases[i].cause ||
            !strstr(got.problem.text, cases[i].words))
            fail_msg("%d %s: action %d, %s: %s", cases[i].status, cases[i].body, got.action,
                     cause_name(got.problem.cause), got.problem.text);
    }
}

TEST(the_servers_delay_is_read_in_every_spelling) {
    static const struct {
        const char *headers, *body;
        int64_t milliseconds;
    } cases[] = {
        {"", ERROR("\"message\":\"backoff for 1s\",\"details\":[{},{\"retryDelay\":\"1920s\"}]"), 1920000},
        {"", ERROR("\"details\":[{\"retryDelay\":\"0.500s\"}]"), 500},
        {"", ERROR("\"message\":\"generic::aborted: action throttled, backoff for 32m0s\""), 1920000},
        {"", ERROR("\"message\":\"backoff for 1h1m2.5s, please\""), 3662500},
        {"", ERROR("\"message\":\"backoff for 250ms\""), 250},
        {"HTTP/1.1 409 \r\nretry-after: 7\r\n", "", 7000},
        {"", ERROR("\"details\":[{\"retryDelay\":\"1e999s\"}]"), 86400000},
        {"", ERROR("\"details\":[{\"retryDelay\":\"-5s\"}]"), 0},
        {"", ERROR("\"message\":\"backoff for 5 minutes\""), 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (judge(409, cases[i].headers, cases[i].body, "").delay != cases[i].milliseconds * MILLISECOND)
            fail_msg("%s%s", cases[i].headers, cases[i].body);
}

TEST(a_turn_is_taken_only_if_it_was_offered_and_has_a_sound_name) {
#define TURN(name, rest) "{\"name\":\"" name "\",\"profileType\":" rest "}"
    static const struct {
        const char *reply;
        int64_t seconds; /* -1: refused */
    } cases[] = {
        {TURN("projects/p/profiles/1", "\"CPU\",\"duration\":\"3s\""), 3},
        {TURN("projects/p/profiles/1", "\"CPU\""), 10},
        {TURN("projects/p/profiles/1", "\"CPU\",\"duration\":\"99999s\""), TURN_MAX_SECONDS},
        {TURN("projects/p/profiles/1", "\"HEAP\",\"duration\":\"10s\""), 0},
        {TURN("projects/p/profiles/1", "\"WALL\""), -1},
        {TURN("projects/p/profiles/../../x", "\"CPU\""), -1},
        {TURN("", "\"CPU\""), -1},
        {"<html>", -1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer reply = borrow(cases[i].reply);
        struct turn turn;
        bool taken = cloud_api_read_turn(&reply, PROFILE_BIT(PROFILE_CPU) | PROFILE_BIT(PROFILE_HEAP), 10 * SECOND,
                                         &turn, &(struct error){0});
        if ((taken ? turn.duration / SECOND : -1) != cases[i].seconds)
            fail_msg("%s", cases[i].reply);
    }
}

TEST(labels_stay_within_the_total_and_the_deployments_come_first) {
    char long_text[CONFIG_MAX_LABEL_BYTES + 1] = {0};
    memset(long_text, 'x', CONFIG_MAX_LABEL_BYTES);
    const char *name = long_text + CONFIG_MAX_LABEL_BYTES - 253;
    const struct sidecar_config config = {.containers = &(struct container_config){"app", "s", .version = long_text},
                                          .namespace = "shop",
                                          .pod = name,
                                          .node = name};
    struct labels labels = origin_labels(&(struct origin){.config = &config}, 0, "go");
    assert_int_equal(labels.deployment_count, 3);
    assert_string_equal(labels.items[labels.count - 1].name, "pod");
    assert_in_range(labels.bytes, 0, LABELS_MAX_TOTAL_BYTES);
}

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

static void check_fit(int stacks, int name_length, uint32_t least_kept) {
    struct pprof profile = {0}, fitted = {0};
    pprof_add_column(&profile, "samples", "count");
    pprof_add_column(&profile, "cpu", "nanoseconds");
    char name[2048];
    for (int i = 1; i <= stacks; i++) {
        snprintf(name, sizeof name, "%0*d", name_length, i);
        pprof_add_sample(&profile, &(uint32_t){pprof_add_frame(&profile, name, NULL, 0)}, 1, 0, (int64_t[]){1, i});
    }
    struct buffer file = {0}, out = {0};
    struct error err;
    assert_true(pprof_write(&profile, &file, &err) && pyroscope_fit(file.data, file.length, &out, &err) &&
                pprof_merge(&fitted, out.data, out.length, NULL, &err));
    assert_in_range(fitted.samples.count, least_kept, PYROSCOPE_MAX_SAMPLES);
    assert_in_range(pyroscope_expanded_size(out.data, out.length), 1, PYROSCOPE_MAX_PUSH_BYTES);
    assert_int_equal(pprof_total(&fitted), pprof_total(&profile));
    assert_int_not_equal(table_find(&fitted.strings, name, strlen(name)), TABLE_NONE); /* the heaviest */
    assert_int_not_equal(table_find(&fitted.strings, "[truncated]", strlen("[truncated]")), TABLE_NONE);
    pprof_release(&profile);
    pprof_release(&fitted);
    buffer_release(&file);
    buffer_release(&out);
}

TEST(a_profile_is_fitted_to_pyroscopes_limits_and_keeps_its_total) {
    check_fit(PYROSCOPE_MAX_SAMPLES + 1, 8, PYROSCOPE_MAX_SAMPLES);
    check_fit(3000, 2000, 700);
    check_fit(1500, 2000, 700); /* within the limit for a profile, but no push could carry it */
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_refusal_gets_its_cause_and_cure),
        cmocka_unit_test(the_servers_delay_is_read_in_every_spelling),
        cmocka_unit_test(a_turn_is_taken_only_if_it_was_offered_and_has_a_sound_name),
        cmocka_unit_test(labels_stay_within_the_total_and_the_deployments_come_first),
        cmocka_unit_test(polls_back_off_as_googles_agents_do),
        cmocka_unit_test(a_profile_is_fitted_to_pyroscopes_limits_and_keeps_its_total),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
