#include "webhook/decisions/version/per_run.h"

#include <ctype.h>

#include "webhook/decisions/version/calendar.h"
#include "webhook/decisions/version/kind.h"

enum { SUFFIX_BYTES = 5, COUNTER_MIN_DIGITS = 6, HASH_MIN_BYTES = 7, SURE_HASH_BYTES = 12 };

/* Real words that Kubernetes could have generated. */
static const char *const words_with_no_vowel[] = {"https", "http2", "httpd", "smtps", "smtpd", "sftpd", "pgsql",
                                                  "mssql", "plsql", "nfsv4", "jdk25", "ppc64", "tlsv2", "grpcs",
                                                  "xhtml", "mqtts", "dhcpd", "snmpd", NULL};

/* Whether it is a word of the workload's name, after the first, that generateName could have added. */
static bool is_generated(struct span word, struct span workload) {
    if (word.length != SUFFIX_BYTES || strspn(word.at, GENERATED_ALPHABET) < SUFFIX_BYTES ||
        words_find(words_with_no_vowel, word) >= 0)
        return false;
    char joined[SUFFIX_BYTES + 1] = "-";
    memcpy(joined + 1, word.at, SUFFIX_BYTES);
    return memmem(workload.at, workload.length, joined, sizeof joined);
}

/* The length of the id that begins with `word`, or 0. */
static size_t match_id(struct span word, const struct pod_identity *pod, bool is_chosen) {
    size_t length = per_pod_match_unique_id(word.at) ?: calendar_match_time(word.at) ?: calendar_match_date(word.at);
    if (length && !isalnum((unsigned char)word.at[length]))
        return length;
    bool is_counter = word.length >= COUNTER_MIN_DIGITS && strspn(word.at, "0123456789") == word.length;
    bool is_hash = word.length >= HASH_MIN_BYTES && version_is_hash(word) && words_find(WORDS("ed25519"), word) < 0;
    if ((is_hash && word.length >= SURE_HASH_BYTES) || is_generated(word, pod->workload))
        return word.length;
    /* These may as well stand for a tenant or an account. */
    bool names_run = !is_chosen && memmem(pod->workload.at, pod->workload.length, word.at, word.length);
    return (is_counter || is_hash) && names_run ? word.length : 0;
}

static bool find_id(const char *name, const struct pod_identity *pod, bool is_chosen, struct span *id) {
    for (const char *at = name; *at;) {
        struct span word = {at, 0};
        while (isalnum((unsigned char)at[word.length]))
            word.length++;
        *id = (struct span){at, word.length ? match_id(word, pod, is_chosen) : 0};
        if (id->length)
            return true;
        at += word.length ?: 1;
    }
    return false;
}

bool per_run_cut(char *name, const struct pod_identity *pod, bool is_chosen) {
    bool was_cut = false;
    for (struct span id; pod->is_one_run && find_id(name, pod, is_chosen, &id); was_cut = true)
        per_pod_cut(name, id);
    return was_cut;
}
