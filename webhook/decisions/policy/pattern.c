#include "webhook/decisions/policy/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8

#include <errno.h>
#include <pcre2.h>
#include <string.h>

#include "webhook/decisions/policy/pattern_syntax.h"

/* The matcher keeps two lists of states, with three numbers for each. An atom has a few states at most. */
enum { STATES_PER_ATOM = 8, WORKSPACE_NUMBERS = 2 * 3 * STATES_PER_ATOM * PATTERN_MAX_EXPANDED };

struct pattern *pattern_compile(const char *text, struct error *err) {
    if (strlen(text) > PATTERN_MAX_BYTES) {
        error_set(err, E2BIG, "it is longer than the limit of %d bytes", PATTERN_MAX_BYTES);
        return NULL;
    }
    /* With .* in front, one pass over the subject tries every start. */
    AUTO(buffer_release) struct buffer translated = {0};
    buffer_append_text(&translated, ".*(?:");
    if (!pattern_translate(text, &translated, err))
        return NULL;
    if (!buffer_append_text(&translated, ")")) {
        error_no_memory(err);
        return NULL;
    }
    int failure;
    uint32_t options = PCRE2_ANCHORED | PCRE2_DOTALL | PCRE2_DOLLAR_ENDONLY | PCRE2_NO_AUTO_POSSESS;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)translated.data, translated.length, options, &failure, &(PCRE2_SIZE){0}, NULL);
    if (!code) {
        PCRE2_UCHAR reason[128];
        pcre2_get_error_message(failure, reason, sizeof reason);
        error_set(err, EINVAL, "%s", (const char *)reason);
    }
    return (struct pattern *)code;
}

bool pattern_matches(const struct pattern *pattern, const char *subject) {
    int workspace[WORKSPACE_NUMBERS];
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    bool is_match = match && pcre2_dfa_match((const pcre2_code *)pattern, (PCRE2_SPTR)subject, PCRE2_ZERO_TERMINATED, 0,
                                             PCRE2_DFA_SHORTEST, match, NULL, workspace, WORKSPACE_NUMBERS) >= 0;
    pcre2_match_data_free(match);
    return is_match;
}

size_t pattern_bytes(const struct pattern *pattern) {
    size_t bytes = 0;
    pcre2_pattern_info((const pcre2_code *)pattern, PCRE2_INFO_SIZE, &bytes);
    return bytes;
}

void pattern_free(struct pattern *pattern) {
    pcre2_code_free((pcre2_code *)pattern);
}
