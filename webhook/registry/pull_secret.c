#include "webhook/registry/pull_secret.h"

#include <fnmatch.h>

#include "common/base64.h"
#include "webhook/decisions/text/words.h"

/* An entry's key, such as https://example.com:5000/v2/team, without what does not count. */
struct scope {
    char host[REGISTRY_HOST_BYTES];
    const char *folder; /* with no slash before it */
};

static bool read_scope(const char *key, struct scope *out) {
    if (text_starts_with(key, "https://") || text_starts_with(key, "http://"))
        key = strchr(key, '/') + 2;
    size_t length = strcspn(key, "/");
    const char *path = key + length;
    if (text_starts_with(path, "/v1/") || text_starts_with(path, "/v2/"))
        path += strlen("/v1");
    out->folder = *path ? path + 1 : path;
    return snprintf(out->host, sizeof out->host, "%.*s", (int)length, key) < (int)sizeof out->host;
}

/* Cuts the port off, and turns the dots into slashes, so that fnmatch keeps a wildcard within one label. */
static const char *prepare_host(char *host) {
    char *colon = strrchr(host, ':');
    bool has_port = colon && !strchr(colon, ']');
    if (has_port)
        *colon = '\0';
    for (char *dot = host; (dot = strchr(dot, '.'));)
        *dot = '/';
    return has_port ? colon + 1 : "";
}

static bool covers(struct scope scope, const char *registry, const char *repository) {
    if (!text_starts_with(repository, scope.folder))
        return false;
    if (*registry == '[') /* an IPv6 address, whose brackets are no pattern */
        return strcasecmp(scope.host, registry) == 0;
    char host[REGISTRY_HOST_BYTES];
    snprintf(host, sizeof host, "%s", registry);
    const char *port = prepare_host(host), *wanted_port = prepare_host(scope.host);
    return text_is(port, wanted_port) && fnmatch(scope.host, host, FNM_PATHNAME | FNM_CASEFOLD) == 0;
}

/* The kubelet goes by the reverse of the alphabet, which puts longer folders first and wildcards last. */
static bool comes_before(const struct scope *one, const struct scope *other) {
    return (strcmp(one->host, other->host) ?: strcmp(one->folder, other->folder)) > 0;
}

static bool read_login(const cJSON *entry, struct buffer *login) {
    /* Go reads keys in any letter case, and some tools write them so. */
    const char *auth = cJSON_GetStringValue(cJSON_GetObjectItem(entry, "auth")) ?: "";
    const char *user = cJSON_GetStringValue(cJSON_GetObjectItem(entry, "username")) ?: "";
    const char *password = cJSON_GetStringValue(cJSON_GetObjectItem(entry, "password")) ?: "";
    AUTO(buffer_release) struct buffer unwrapped = {0}; /* base64(1) breaks a long key into lines */
    for (const char *at = auth; *at; at++)
        if (*at != '\n' && *at != '\r')
            buffer_append(&unwrapped, at, 1);
    bool is_read = *auth ? base64_decode(login, buffer_text(&unwrapped), unwrapped.length)
                         : buffer_printf(login, "%s:%s", user, password);
    return is_read && login->length > 1 && login->length <= LOGIN_MAX_BYTES && strchr(login->data, ':');
}

static void collect(const cJSON *entries, const char *registry, const char *repository, struct logins *out) {
    struct scope scopes[PULL_SECRET_MAX_LOGINS], scope;
    const cJSON *entry;
    cJSON_ArrayForEach (entry, entries) {
        AUTO(buffer_release) struct buffer login = {0};
        if (!cJSON_IsObject(entry) || !read_scope(entry->string, &scope) || !covers(scope, registry, repository) ||
            !read_login(entry, &login))
            continue;
        /* An insertion sort, in which `login` ends as the one that drops out, if any does. */
        for (size_t i = 0; i < PULL_SECRET_MAX_LOGINS && login.length; i++) {
            if (i < out->count && !comes_before(&scope, &scopes[i]))
                continue;
            struct scope displaced_scope = i < out->count ? scopes[i] : scope;
            struct buffer displaced = out->items[i];
            scopes[i] = scope;
            out->items[i] = login;
            out->count += i == out->count;
            scope = displaced_scope;
            login = displaced;
        }
    }
}

static cJSON *decode(const cJSON *secret, const char *key) {
    const char *encoded = json_text(json_get(secret, "data"), key, "");
    AUTO(buffer_release) struct buffer text = {0};
    if (!base64_decode(&text, encoded, strlen(encoded)))
        return NULL;
    return json_parse(buffer_text(&text), text.length, &(struct error){0});
}

bool pull_secret_read(const cJSON *secret, const struct image_location *image, struct logins *out) {
    logins_release(out);
    const char *type = json_text(secret, "type", "");
    bool is_old_format = text_is(type, "kubernetes.io/dockercfg");
    if (!is_old_format && !text_is(type, "kubernetes.io/dockerconfigjson"))
        return false;
    AUTO(release_json) cJSON *file = decode(secret, is_old_format ? ".dockercfg" : ".dockerconfigjson");
    const cJSON *entries = is_old_format ? file : json_get(file, "auths");
    if (!cJSON_IsObject(entries))
        return false;
    const char *const *names = text_is(image->registry, DOCKER_HUB) ? WORDS("docker.io", "index.docker.io", DOCKER_HUB)
                                                                    : WORDS(image->registry);
    for (; *names && !out->count; names++)
        collect(entries, *names, image->repository, out);
    return true;
}

void logins_release(struct logins *logins) {
    for (size_t i = 0; i < logins->count; i++)
        buffer_release(&logins->items[i]);
    logins->count = 0;
}
