#include "webhook/decisions/version/image_reference.h"

#include <ctype.h>

enum { PATH_MAX_BYTES = 255, TAG_MAX_BYTES = 128, DIGEST_MIN_DIGITS = 32 };

static bool is_made_of(struct span span, int (*is_wanted)(int), const char *also) {
    for (size_t i = 0; i < span.length; i++)
        if (!is_wanted((unsigned char)span.at[i]) && !strchr(also, span.at[i]))
            return false;
    return span.length > 0;
}

/* Cuts `span` at `mark`, which may be NULL, and returns what followed it. */
static struct span split_off(struct span *span, const char *mark) {
    const char *end = span->at + span->length;
    if (!mark)
        return (struct span){end, 0};
    span->length = (size_t)(mark - span->at);
    return (struct span){mark + 1, (size_t)(end - mark - 1)};
}

static bool is_valid_path(struct span path) {
    size_t run = 0; /* of separators */
    for (size_t i = 0; i < path.length; i++) {
        char byte = path.at[i];
        if (islower((unsigned char)byte) || isdigit((unsigned char)byte)) {
            run = 0;
            continue;
        }
        bool may_follow = run == 0 || (path.at[i - 1] == byte && (byte == '-' || (byte == '_' && run == 1)));
        if (i == 0 || !strchr("._-/", byte) || !may_follow)
            return false;
        run++;
    }
    return run == 0 && path.length > 0 && path.length <= PATH_MAX_BYTES;
}

static bool is_valid_host(struct span host) {
    const char *colon = memrchr(host.at, ':', host.length);
    if (colon && host.at[host.length - 1] != ']' && !is_made_of(split_off(&host, colon), isdigit, ""))
        return false;
    if (host.length > 2 && host.at[0] == '[' && host.at[host.length - 1] == ']')
        return is_made_of((struct span){host.at + 1, host.length - 2}, isxdigit, ":");
    return is_made_of(host, isalnum, ".-") && isalnum((unsigned char)host.at[0]) &&
           isalnum((unsigned char)host.at[host.length - 1]);
}

static bool looks_like_host(struct span first) {
    for (size_t i = 0; i < first.length; i++)
        if (first.at[i] == '.' || first.at[i] == ':' || isupper((unsigned char)first.at[i]))
            return true;
    return words_find(WORDS("localhost"), first) == 0;
}

bool image_reference_parse(const char *text, struct image_reference *out) {
    struct span name = span_trim(span_of(text)), none = {text, 0};
    *out = (struct image_reference){.host = none, .algorithm = none, .hex = none};

    const char *at_sign = memchr(name.at, '@', name.length);
    struct span algorithm = split_off(&name, at_sign);
    struct span hex = split_off(&algorithm, memchr(algorithm.at, ':', algorithm.length));
    if (is_made_of(algorithm, isalnum, "+._-") && is_made_of(hex, isxdigit, "") && hex.length >= DIGEST_MIN_DIGITS) {
        out->algorithm = algorithm;
        out->hex = hex;
    }

    const char *last_slash = memrchr(name.at, '/', name.length), *base = last_slash ? last_slash + 1 : name.at;
    const char *colon = memchr(base, ':', (size_t)(name.at + name.length - base));
    out->tag = split_off(&name, colon);
    out->basename = (struct span){base, (size_t)(name.at + name.length - base)};

    struct span first = name, rest = split_off(&first, memchr(name.at, '/', name.length));
    bool has_host = last_slash && looks_like_host(first);
    out->host = has_host ? first : none;
    out->path = has_host ? rest : name;
    out->has_valid_name = is_valid_path(out->basename);

    bool has_valid_tag =
        is_made_of(out->tag, isalnum, "_.-") && out->tag.length <= TAG_MAX_BYTES && !strchr(".-", out->tag.at[0]);
    return is_valid_path(out->path) && (!has_host || is_valid_host(first)) && (!colon || has_valid_tag) &&
           (!at_sign || out->hex.length);
}
