/* The decisions about replies. Nothing here opens a connection. */
#include <string.h>

#include "common/clock.h"
#include "sidecar/backends/operations.h"
#include "sidecar/backends/shared/cloud_api.h"
#include "tests/unit/check.h"

#define ERROR(members) "{\"error\":{" members "}}"
#define LINKED "p@demo.iam.gserviceaccount.com"

static struct buffer borrow(const char *text) {
    return (struct buffer){.data = (char *)text, .length = strlen(text)};
}

static struct verdict judge(int status, const char *headers, const char *body, const char *account) {
    const struct sidecar_config config = {.backend = {.endpoint = "https://api.example"}};
    struct origin origin = {.config = &config, .project = "demo", .credentials = "metadata"};
    snprintf(origin.account, sizeof origin.account, "%s", account);
    struct verdict verdict;
    verdict_of_reply(&origin, &google_backend.upload.advice,
                     &(struct http_reply){status, .headers = borrow(headers), .body = borrow(body)}, &verdict);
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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_refusal_gets_its_cause_and_cure),
        cmocka_unit_test(the_servers_delay_is_read_in_every_spelling),
        cmocka_unit_test(a_turn_is_taken_only_if_it_was_offered_and_has_a_sound_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
