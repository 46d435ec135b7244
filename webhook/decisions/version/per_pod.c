#include "webhook/decisions/version/per_pod.h"

#include <arpa/inet.h>
#include <ctype.h>

#include "common/cleanup.h"
#include "webhook/decisions/version/calendar.h"
#include "webhook/decisions/version/kind.h"

enum { SUFFIX_BYTES = 5, TEMPLATE_HASH_MIN_BYTES = 6, TEMPLATE_HASH_MAX_BYTES = 10, SCHEDULE_DIGITS = 8 };
enum { ULID_BYTES = 26 };

static const char separators[] = "-_.+/:@~ ";
static const char *const prerelease_words[] = {"rc",    "alpha",    "beta",  "pre", "preview", "dev",
                                               "build", "snapshot", "final", "v",   NULL};

struct search {
    const char *version;
    const struct pod_identity *pod;
    bool is_tag;
};

static size_t word_length(const char *text) {
    size_t length = 0;
    while (isalnum((unsigned char)text[length]))
        length++;
    return length;
}

static struct span leading_letters(const char *text) {
    struct span letters = {text, 0};
    while (isalpha((unsigned char)text[letters.length]))
        letters.length++;
    return letters;
}

/* Each of these gives the length of what it finds at `at`, or 0. What it finds ends where a word does. */
static size_t match_text(const char *at, struct span text) {
    bool is_there = text.length && strncasecmp(at, text.at, text.length) == 0;
    return is_there && !isalnum((unsigned char)at[text.length]) ? text.length : 0;
}

static size_t match_generated(const char *at, size_t least, size_t most) {
    size_t length = word_length(at);
    return length >= least && length <= most && strspn(at, GENERATED_ALPHABET) == length ? length : 0;
}

static size_t match_digits(const char *at) {
    size_t length = word_length(at);
    return strspn(at, "0123456789") == length ? length : 0;
}

static bool begins_word(const struct search *search, const char *at) {
    return at == search->version || !isalnum((unsigned char)at[-1]);
}

/* The word before `at`, which must follow a separator. */
static struct span previous_word(const struct search *search, const char *at) {
    const char *end = at > search->version ? at - 1 : at, *start = end;
    while (start > search->version && isalnum((unsigned char)start[-1]))
        start--;
    return (struct span){start, (size_t)(end - start)};
}

/* Where the workload's name begins, if it stands right before `at`; else NULL. */
static const char *known_name_before(const struct search *search, const char *at) {
    struct span workload = search->pod->workload;
    if ((size_t)(at - search->version) <= workload.length || at[-1] != '-')
        return NULL;
    const char *start = at - 1 - workload.length;
    return begins_word(search, start) && match_text(start, workload) ? start : NULL;
}

/* Where the name begins whose generated ending is at `at`. An unknown name is taken to be all the plain words there. */
static const char *name_before(const struct search *search, const char *at) {
    const char *known = known_name_before(search, at);
    if (known)
        return known;
    while (at > search->version && at[-1] == '-') {
        struct span word = previous_word(search, at), letters = leading_letters(word.at);
        if (!letters.length || version_is_hash(word) || words_find(prerelease_words, letters) >= 0)
            break;
        at = word.at;
    }
    return at;
}

/* $$ is a shell's process id, and $$(NAME) a reference that was escaped once too often. */
static size_t match_double_dollar(const char *text) {
    if (text[2] != '(' && text[2] != '{')
        return 2;
    const char *close = strpbrk(text, ")}");
    return close ? (size_t)(close + 1 - text) : strlen(text);
}

/* $NAME, %NAME, %NAME%, @project.version@ and __VERSION__. */
static size_t match_marked_name(const char *text) {
    char mark = *text;
    size_t length = 1;
    while (isalnum((unsigned char)text[length]) || text[length] == '_' || (mark == '@' && text[length] == '.'))
        length++;
    if (length == 1)
        return 0;
    bool is_closed = text[length] == mark;
    switch (mark) {
    case '_':
        return length > 4 && text[1] == '_' && text[length - 1] == '_' && text[length - 2] == '_' ? length : 0;
    case '$':
        return length;
    case '%':
        return is_closed ? length + 1 : length;
    case '@':
        return is_closed ? length + 1 : 0;
    default:
        return 0;
    }
}

size_t per_pod_match_variable(const char *text) {
    static const char *const brackets[][2] = {{"${{", "}}"}, {"{{", "}}"}, {"$(", ")"}, {"${", "}"}, {"#{", "}"},
                                              {"%{", "}"},   {"%(", ")"},  {"{", "}"},  {"<", ">"},  {"`", "`"}};
    if (!*text || !strchr("${#%<_@`", *text))
        return 0;
    if (text[0] == '$' && text[1] == '$')
        return match_double_dollar(text);
    for (size_t i = 0; i < COUNT_OF(brackets); i++) {
        if (text_starts_with(text, brackets[i][0])) {
            const char *close = strstr(text + 1, brackets[i][1]);
            return close ? (size_t)(close - text) + strlen(brackets[i][1]) : strlen(text);
        }
    }
    return match_marked_name(text);
}

/* Each matcher looks at the word that begins at `at`, and gives the whole part or nothing. */
static struct span nothing(const char *at) {
    return (struct span){at, 0};
}

static struct span from_to(const char *start, const char *end) {
    return (struct span){start, (size_t)(end - start)};
}

static struct span match_uuid(UNUSED const struct search *search, const char *at) {
    static const char shape[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    for (size_t i = 0; shape[i]; i++)
        if (shape[i] == 'x' ? !isxdigit((unsigned char)at[i]) : at[i] != '-' && at[i] != '_')
            return nothing(at);
    return (struct span){at, strlen(shape)};
}

/* A clock time and 80 random bits, in Crockford's base 32. A hash has no letter past F. */
static struct span match_ulid(const struct search *search, const char *at) {
    bool is_ulid = !search->is_tag && *at == '0' && word_length(at) == ULID_BYTES &&
                   strcspn(at, "ILOUilou") >= ULID_BYTES && strspn(at, "0123456789ABCDEFabcdef") < ULID_BYTES;
    return (struct span){at, is_ulid ? ULID_BYTES : 0};
}

size_t per_pod_match_unique_id(const char *text) {
    const struct search search = {.version = text};
    return match_uuid(&search, text).length ?: match_ulid(&search, text).length;
}

/* A name that a person chose may well be a word of the tag (nginx), or be the version (v2, cart-1.4.2). */
static bool may_be_meant(const struct search *search, const char *at) {
    return search->is_tag || at == search->version || !isalpha((unsigned char)*at) ||
           words_find(prerelease_words, leading_letters(at)) >= 0;
}

static struct span match_own_name(const struct search *search, const char *at) {
    size_t length = match_text(at, search->pod->name);
    bool is_there = length && at[length] != '.';
    return is_there && (search->pod->is_controlled || !may_be_meant(search, at)) ? (struct span){at, length}
                                                                                 : nothing(at);
}

/* NAME-ORDINAL from a StatefulSet, NAME-ORDINAL-SUFFIX from an indexed Job. */
static struct span match_numbered_name(const struct search *search, const char *at) {
    if (!search->pod->has_ordinals || search->is_tag)
        return nothing(at);
    size_t length = match_text(at, search->pod->workload);
    size_t ordinal = length && at[length] == '-' ? match_digits(at + length + 1) : 0;
    if (!ordinal || at[length + 1 + ordinal] == '.')
        return nothing(at);
    length += 1 + ordinal;
    size_t suffix = at[length] == '-' ? match_generated(at + length + 1, SUFFIX_BYTES, SUFFIX_BYTES) : 0;
    return (struct span){at, length + (suffix ? 1 + suffix : 0)};
}

/* x7k2p changes between letters and digits more often than jdk25 or ppc64 does. */
static bool looks_random(const char *word) {
    int changes = 0;
    for (size_t i = 1; i < SUFFIX_BYTES; i++)
        changes += !isdigit((unsigned char)word[i]) != !isdigit((unsigned char)word[i - 1]);
    return changes >= 2;
}

/* NAME-HASH-SUFFIX from a Deployment, NAME-MINUTES-SUFFIX from a CronJob, NAME-SUFFIX from the rest. */
static struct span match_generated_name(const struct search *search, const char *at) {
    size_t middle = match_generated(at, TEMPLATE_HASH_MIN_BYTES, TEMPLATE_HASH_MAX_BYTES);
    if (match_digits(at) == SCHEDULE_DIGITS)
        middle = calendar_match_date(at) ? 0 : SCHEDULE_DIGITS;
    if (middle && at[middle] == '-' && match_generated(at + middle + 1, SUFFIX_BYTES, SUFFIX_BYTES)) {
        const char *suffix = at + middle + 1, *start = name_before(search, at);
        /* Without a name before it, this may be a commit and a variant: 5d8f7b6-ppc64. */
        bool has_name = start < at && middle >= (search->is_tag ? TEMPLATE_HASH_MAX_BYTES - 1 : SCHEDULE_DIGITS);
        if (has_name || known_name_before(search, at) || looks_random(suffix))
            return from_to(start, suffix + SUFFIX_BYTES);
    }
    if (at == search->version || !match_generated(at, SUFFIX_BYTES, SUFFIX_BYTES) || match_digits(at))
        return nothing(at);
    bool is_named = known_name_before(search, at), is_random = looks_random(at) && at[-1] != '.';
    bool is_suffix = search->is_tag ? is_named && is_random : is_named || is_random; /* a tag needs both signs */
    return is_suffix ? from_to(name_before(search, at), at + SUFFIX_BYTES) : nothing(at);
}

static struct span match_template_hash(const struct search *search, const char *at) {
    size_t length = match_text(at, search->pod->template_hash);
    if (length < SUFFIX_BYTES)
        return nothing(at);
    if (at[length] == '-' && match_generated(at + length + 1, SUFFIX_BYTES, SUFFIX_BYTES))
        length += 1 + SUFFIX_BYTES;
    return from_to(known_name_before(search, at) ?: at, at + length);
}

/* All that follows "pod" is taken to name the pod, unless the marker opens the value and a release follows. */
static struct span match_marker(const struct search *search, const char *at) {
    struct span letters = leading_letters(at);
    bool is_pod = words_find(WORDS("pod", "podname", "podid"), letters) >= 0;
    bool is_place = words_find(WORDS("replica", "ordinal", "instance", "host", "hostname", "ip", "pid"), letters) >= 0;
    /* A place needs something after it, and in a tag that must be a number: host-3, but not host-agent. */
    bool is_followed = is_place && at[letters.length];
    bool names_place = is_followed && (!search->is_tag || strpbrk(at, "0123456789") == at + letters.length + 1);
    if (!is_pod && !names_place)
        return nothing(at);
    struct span release = version_classify(at).release;
    if (at == search->version && memchr(release.at, '.', release.length))
        return search->is_tag ? nothing(at) : from_to(at, release.at);
    return span_of(at);
}

static struct span match_ordinal(const struct search *search, const char *at) {
    size_t length = match_text(at, search->pod->ordinal);
    if (!length || at[length] || search->is_tag || at == search->version || at[-1] == '.')
        return nothing(at);
    /* In main-3 and 1.5.0-rc-3 the number belongs to the word. */
    struct span word = previous_word(search, at);
    bool follows_version = word.length && isdigit((unsigned char)word.at[word.length - 1]);
    return (struct span){at, follows_version || version_is_hash(word) ? length : 0};
}

static struct span match_time(const struct search *search, const char *at) {
    static const char *const date_words[] = {"mon", "tue", "wed", "thu", "fri", "sat", "sun", "jan", "feb", "mar",
                                             "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec", NULL};
    if (search->is_tag)
        return nothing(at);
    struct span letters = leading_letters(at);
    if (words_find(date_words, letters) >= 0 && strchr(at, ' ') && strchr(at, ':')) /* as date(1) prints it */
        return span_of(at);
    size_t prefix = words_find(WORDS("v", "t", "ts"), letters) >= 0 ? letters.length : 0;
    size_t length = calendar_match_time(at + prefix);
    return (struct span){at, length ? prefix + length : 0};
}

/* Only a private address after something else: 10.0.3.1 alone is a release. */
static struct span match_address(const struct search *search, const char *at) {
    char text[INET_ADDRSTRLEN];
    size_t length = strspn(at, "0123456789.");
    unsigned char bytes[4];
    if (search->is_tag || length >= sizeof text || at == search->version || at[-1] == '.' ||
        strpbrk(search->version, "0123456789") == at)
        return nothing(at);
    memcpy(text, at, length);
    text[length] = '\0';
    bool is_private =
        inet_pton(AF_INET, text, bytes) == 1 &&
        (bytes[0] == 10 || (bytes[0] == 172 && bytes[1] >> 4 == 1) || (bytes[0] == 192 && bytes[1] == 168));
    return (struct span){at, is_private ? length : 0};
}

bool per_pod_find(const char *version, const struct pod_identity *pod, bool is_tag, struct per_pod_part *part) {
    static const struct {
        struct span (*match)(const struct search *search, const char *at);
        const char *what;
    } matchers[] = {
        {match_uuid, "a UUID"},
        {match_ulid, "a ULID"},
        {match_own_name, "a pod name"},
        {match_numbered_name, "a pod name"},
        {match_generated_name, "a pod name"},
        {match_template_hash, "the pod's template hash"},
        {match_marker, "a pod marker"},
        {match_time, "a clock time"},
        {match_address, "a pod address"},
        {match_ordinal, "the pod's ordinal"},
    };
    const struct search search = {version, pod, is_tag};
    for (const char *at = version; *at; at++) {
        *part = (struct per_pod_part){{at, per_pod_match_variable(at)}, "an unexpanded variable"};
        bool is_at_word = isalnum((unsigned char)*at) && begins_word(&search, at);
        for (size_t i = 0; is_at_word && !part->text.length && i < COUNT_OF(matchers); i++)
            *part = (struct per_pod_part){matchers[i].match(&search, at), matchers[i].what};
        if (part->text.length)
            return true;
    }
    return false;
}

static bool has_word(const char *text) {
    while (*text && !isalnum((unsigned char)*text))
        text++;
    return *text;
}

void per_pod_cut(char *version, struct span part) {
    char *start = version + (part.at - version);
    const char *rest = start + part.length;
    if (!has_word(rest)) { /* brackets and quotes around the part go with it */
        while (start > version && !isalnum((unsigned char)start[-1]))
            start--;
        *start = '\0';
        return;
    }
    bool was_joined = false;
    for (; start > version && strchr(separators, start[-1]); start--)
        was_joined = true;
    if (start == version)
        rest += strspn(rest, separators);
    else if (was_joined && !strchr(separators, *rest))
        start++; /* keeps one separator between what is left on each side */
    memmove(start, rest, strlen(rest) + 1);
}
