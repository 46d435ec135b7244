#include "collector/auth/proxy.h"

#include <ctype.h>
#include <errno.h>
#include <openssl/crypto.h>
#include <string.h>

#include "common/base64.h"
#include "common/file.h"
#include "common/utf8.h"

#define BASIC "Basic "
#define GROUPS_HEADER "X-Forwarded-Groups"
#define RESERVED_PREFIX "system:"

bool proxy_is_claimed(const struct proxy *proxy, const struct http_exchange *exchange) {
    const char *header = http_exchange_header(exchange, "Authorization");
    return proxy->secret_file && header && strncasecmp(header, BASIC, strlen(BASIC)) == 0;
}

/* ---- Whether it is the proxy ---- */

/* A secret that was made from a file ends in a line break, which some proxies send and some do not. */
static void trim_end(struct buffer *text) {
    while (text->length && isspace((unsigned char)text->data[text->length - 1]))
        text->data[--text->length] = '\0';
}

static bool read_secret(const struct proxy *proxy, struct buffer *secret, struct error *err) {
    if (file_read(proxy->secret_file, PROXY_MAX_SECRET_BYTES, secret, err)) {
        trim_end(secret);
        if (secret->length >= PROXY_MIN_SECRET_BYTES)
            return true;
        error_set(err, EINVAL, "it must have at least %d bytes", PROXY_MIN_SECRET_BYTES);
    }
    error_wrap(err, "sign-in cannot work until the secret that the collector shares with the proxy is mended");
    err->code = EAGAIN;
    return false;
}

/* The secret is matched from the end, because a user's name may have colons too. */
static bool read_user(const struct proxy *proxy, const struct http_exchange *exchange, struct buffer *user,
                      struct error *err) {
    AUTO(buffer_release) struct buffer secret = {0};
    if (!read_secret(proxy, &secret, err))
        return false;
    const char *encoded = http_exchange_header(exchange, "Authorization") + strlen(BASIC);
    bool is_decoded = base64_decode(user, encoded, strlen(encoded));
    trim_end(user);
    size_t colon = user->length - secret.length - 1;
    if (!is_decoded || user->length <= secret.length || user->data[colon] != ':' ||
        CRYPTO_memcmp(user->data + colon + 1, secret.data, secret.length) != 0)
        return error_set(
            err, ENOKEY,
            "the request does not have the sign-in proxy's secret; if that has changed, restart the proxy");
    user->length = colon;
    user->data[colon] = '\0';
    return true;
}

/* Of two, one may be the client's own, which a careless proxy has passed on. */
static bool has_no_repeats(const struct http_exchange *exchange, struct error *err) {
    static const char *const names[] = {"Authorization", GROUPS_HEADER};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (http_exchange_header_count(exchange, names[i]) > 1)
            return error_set(err, EINVAL, "the request has more than one %s: the proxy must replace it", names[i]);
    return true;
}

/* A browser may send the proxy's cookie with any site's request. A link is harmless, since only the user sees the
 * reply, and the way back from the identity provider looks like one. */
static bool is_not_another_sites(const struct http_exchange *exchange, struct error *err) {
    const char *site = http_exchange_header(exchange, "Sec-Fetch-Site");
    bool is_own = site ? strcmp(site, "same-origin") == 0 || strcmp(site, "none") == 0
                       : !http_exchange_header(exchange, "Origin");
    bool is_link = strcmp(http_exchange_header(exchange, "Sec-Fetch-Dest") ?: "", "document") == 0;
    return is_own || is_link || error_set(err, EACCES, "pages of other sites may not read profiles");
}

/* ---- Names ---- */

static bool is_name(const char *text, size_t length) {
    for (size_t i = 0; i < length; i++)
        if (iscntrl((unsigned char)text[i]))
            return false;
    return length && length <= PROXY_MAX_NAME_BYTES && utf8_valid_prefix(text, length) == length;
}

/* False for a name of Kubernetes' own, such as system:masters or a service account's. */
static bool write_name(const struct proxy *proxy, const char *name, size_t length, struct buffer *out) {
    buffer_clear(out);
    buffer_printf(out, "%s%.*s", proxy->prefix, (int)length, name);
    return strncmp(buffer_text(out), RESERVED_PREFIX, strlen(RESERVED_PREFIX)) != 0;
}

/* A group that cannot be used is left out: that only takes rights away. */
static bool add_groups(const struct proxy *proxy, const char *list, cJSON *groups, struct error *err) {
    AUTO(buffer_release) struct buffer name = {0};
    size_t count = 0;
    for (const char *at = list; *(at += strspn(at, ", \t")); at += strcspn(at, ",")) {
        size_t length = strcspn(at, ",");
        while (length && strchr(" \t", at[length - 1]))
            length--;
        if (++count > PROXY_MAX_GROUPS)
            return error_set(err, EINVAL, "the user has more than the limit of %d groups", PROXY_MAX_GROUPS);
        if (is_name(at, length) && write_name(proxy, at, length, &name) &&
            (name.failed || !cJSON_AddItemToArray(groups, cJSON_CreateString(name.data))))
            return error_no_memory(err);
    }
    return true;
}

static bool add_user(const struct proxy *proxy, const struct buffer *given, cJSON *user, struct error *err) {
    AUTO(buffer_release) struct buffer name = {0};
    if (!is_name(given->data, given->length))
        return error_set(err, EACCES, "the proxy must name the user, in at most %d bytes of plain text",
                         PROXY_MAX_NAME_BYTES);
    if (!write_name(proxy, given->data, given->length, &name))
        return error_set(err, EACCES, "nobody can sign in as %s: such names are Kubernetes' own", name.data);
    return (!name.failed && cJSON_AddStringToObject(user, "username", name.data)) || error_no_memory(err);
}

cJSON *proxy_identify(const struct proxy *proxy, const struct http_exchange *exchange, struct error *err) {
    AUTO(buffer_release) struct buffer name = {0};
    AUTO(release_json) cJSON *user = cJSON_CreateObject();
    cJSON *groups = cJSON_AddArrayToObject(user, "groups");
    bool is_known = (groups || error_no_memory(err)) && read_user(proxy, exchange, &name, err) &&
                    has_no_repeats(exchange, err) && is_not_another_sites(exchange, err) &&
                    add_user(proxy, &name, user, err) &&
                    add_groups(proxy, http_exchange_header(exchange, GROUPS_HEADER) ?: "", groups, err);
    return is_known ? TAKE(user) : NULL;
}
