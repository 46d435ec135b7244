#include "webhook/registry/challenge.h"

#include <ctype.h>

#include "common/http/client.h"
#include "common/json.h"
#include "webhook/decisions/text/words.h"

#define BLANKS " \t"

/* Reads a quoted string or a bare word. Returns what follows it. */
static const char *read_value(const char *at, struct buffer *value) {
    buffer_clear(value);
    if (*at != '"') {
        size_t length = strcspn(at, "," BLANKS);
        buffer_append(value, at, length);
        return at + length;
    }
    for (at++; *at && *at != '"'; at++) {
        at += at[0] == '\\' && at[1];
        buffer_append(value, at, 1);
    }
    return *at ? at + 1 : at;
}

static struct buffer *place_for(struct challenge *challenge, struct span parameter) {
    int which = words_find(WORDS("realm", "service"), parameter);
    if (which < 0)
        return NULL;
    return which == 0 ? &challenge->realm : &challenge->service;
}

/* Commas part both the challenges and their parameters: a word with no = after it begins a new challenge. */
void challenge_read(const char *header, struct challenge *out) {
    challenge_release(out);
    AUTO(buffer_release) struct buffer unwanted = {0};
    bool has_basic = false, is_in_bearer = false;
    for (const char *at = header; *(at += strspn(at, "," BLANKS));) {
        struct span word = {at, strcspn(at, "=," BLANKS)};
        at += word.length + strspn(at + word.length, BLANKS);
        if (*at == '=') {
            struct buffer *place = is_in_bearer ? place_for(out, word) : NULL;
            at = read_value(at + 1 + strspn(at + 1, BLANKS), place ?: &unwanted);
            continue;
        }
        is_in_bearer = !out->realm.length && words_find(WORDS("bearer"), word) == 0;
        has_basic |= words_find(WORDS("basic"), word) == 0;
    }
    if (out->realm.length)
        out->scheme = LOGIN_BEARER;
    else if (has_basic)
        out->scheme = LOGIN_BASIC;
}

void challenge_release(struct challenge *challenge) {
    buffer_release(&challenge->realm);
    buffer_release(&challenge->service);
    challenge->scheme = LOGIN_UNKNOWN;
}

bool challenge_append_token_url(const struct challenge *challenge, const char *repository, struct buffer *url) {
    const char *realm = buffer_text(&challenge->realm);
    buffer_printf(url, "%s%cscope=repository%%3A", realm, strchr(realm, '?') ? '&' : '?');
    http_append_escaped(url, repository);
    buffer_append_text(url, "%3Apull");
    if (challenge->service.length) {
        buffer_append_text(url, "&service=");
        http_append_escaped(url, challenge->service.data);
    }
    return !url->failed;
}

bool token_reply_read(const char *body, size_t length, struct buffer *token) {
    AUTO(release_json) cJSON *reply = json_parse(body, length, &(struct error){0});
    const char *text = json_text(reply, "token", "");
    if (!*text)
        text = json_text(reply, "access_token", "");
    for (const char *at = text; *at; at++)
        if (!isgraph((unsigned char)*at))
            return false;
    return *text && strlen(text) <= REGISTRY_TOKEN_MAX_BYTES && buffer_append_text(token, text);
}
