#include "webhook/registry/location.h"

#include <ctype.h>
#include <curl/curl.h>
#include <errno.h>
#include <fnmatch.h>

#include "webhook/decisions/version/image_reference.h"

static bool is_same_host(struct span one, struct span other) {
    return one.length == other.length && strncasecmp(one.at, other.at, one.length) == 0;
}

static struct span real_host(struct span host) {
    bool is_hub = !host.length || words_find(WORDS("docker.io", "index.docker.io"), host) >= 0;
    return is_hub ? span_of(DOCKER_HUB) : host;
}

static struct span without_port_80(struct span host) {
    if (host.length > 3 && memcmp(host.at + host.length - 3, ":80", 3) == 0)
        host.length -= 3;
    return host;
}

static bool is_listed_as_plain(const struct registry_routes *routes, const char *host) {
    for (size_t i = 0; i < routes->plain_http.count; i++)
        if (is_same_host(without_port_80(span_of(routes->plain_http.items[i])), without_port_80(span_of(host))))
            return true;
    return false;
}

/* HOST[:PORT][/FOLDER], or NULL. */
static const char *find_mirror(const struct registry_routes *routes, struct span host) {
    for (size_t i = 0; i < routes->mirrors.count; i++) {
        const char *mirror = routes->mirrors.items[i], *equals = strchr(mirror, '=');
        if (equals && is_same_host(real_host((struct span){mirror, (size_t)(equals - mirror)}), host))
            return equals + 1;
    }
    return NULL;
}

/* Whether an image's name could begin so. */
static bool is_name_prefix(struct span prefix, bool may_have_folder) {
    char image[REGISTRY_HOST_BYTES];
    struct image_reference parsed;
    return snprintf(image, sizeof image, "%.*s/x", SPAN_ARGS(prefix)) < (int)sizeof image &&
           image_reference_parse(image, &parsed) && parsed.host.at == image && parsed.host.length &&
           (may_have_folder || parsed.host.length == prefix.length);
}

bool registry_routes_check(const struct registry_routes *routes, struct error *err) {
    for (size_t i = 0; i < routes->plain_http.count; i++)
        if (!is_name_prefix(span_of(routes->plain_http.items[i]), false))
            return error_set(err, EINVAL, "a registry without TLS is given as HOST:PORT, not \"%.100s\"",
                             routes->plain_http.items[i]);
    for (size_t i = 0; i < routes->mirrors.count; i++) {
        const char *mirror = routes->mirrors.items[i], *equals = strchr(mirror, '=');
        if (!equals || !is_name_prefix((struct span){mirror, (size_t)(equals - mirror)}, false) ||
            !is_name_prefix(span_of(equals + 1), true))
            return error_set(err, EINVAL, "a mirror is given as HOST=HOST[:PORT][/FOLDER], not \"%.100s\"", mirror);
    }
    return true;
}

static void make_lower_case(char *text) {
    for (; *text; text++)
        *text = (char)tolower((unsigned char)*text);
}

static bool write_reference(const struct image_reference *parsed, struct image_location *out) {
    out->is_digest = parsed->hex.length > 0;
    struct span tag = parsed->tag.length ? parsed->tag : span_of("latest");
    int length = out->is_digest ? snprintf(out->reference, sizeof out->reference, "%.*s:%.*s",
                                           SPAN_ARGS(parsed->algorithm), SPAN_ARGS(parsed->hex))
                                : snprintf(out->reference, sizeof out->reference, "%.*s", SPAN_ARGS(tag));
    return length < (int)sizeof out->reference;
}

bool image_locate(const char *image, const struct registry_routes *routes, struct image_location *out) {
    struct image_reference parsed;
    if (!image_reference_parse(image, &parsed) || parsed.host.length >= sizeof out->registry)
        return false;
    struct span host = real_host(parsed.host);
    bool is_official = is_same_host(host, span_of(DOCKER_HUB)) && parsed.path.length == parsed.basename.length;
    const char *mirror = find_mirror(routes, host), *folder = "";
    if (mirror) {
        size_t host_length = strcspn(mirror, "/");
        host = real_host((struct span){mirror, host_length});
        folder = mirror[host_length] ? mirror + host_length + 1 : "";
    }
    snprintf(out->registry, sizeof out->registry, "%.*s", SPAN_ARGS(host));
    make_lower_case(out->registry);
    snprintf(out->repository, sizeof out->repository, "%s%s%s%.*s", folder, *folder ? "/" : "",
             is_official ? "library/" : "", SPAN_ARGS(parsed.path));
    out->is_plain_http = is_listed_as_plain(routes, out->registry);
    return write_reference(&parsed, out);
}

bool registry_is_googles(const char *registry) {
    for (const char *const *name =
             WORDS("gcr.io", "gcr.io:443", "*.gcr.io", "*.gcr.io:443", "*-docker.pkg.dev", "*-docker.pkg.dev:443");
         *name; name++)
        if (fnmatch(*name, registry, FNM_PATHNAME) == 0)
            return true;
    return false;
}

static void release_parser(CURLU **parser) {
    curl_url_cleanup(*parser);
}

static char *part_of(CURLU *parser, CURLUPart which, unsigned flags) {
    char *part = NULL;
    return curl_url_get(parser, which, &part, flags) == CURLUE_OK ? part : NULL;
}

/* The parser is libcurl's own, so the host that is judged is the host that will be called. */
bool registry_url_read(const char *base, const char *text, const struct registry_routes *routes,
                       struct registry_url *out, struct error *err) {
    AUTO(release_parser) CURLU *parser = curl_url();
    if (!parser || !*text || strlen(text) > REGISTRY_URL_MAX_BYTES ||
        (base && curl_url_set(parser, CURLUPART_URL, base, 0) != CURLUE_OK) ||
        curl_url_set(parser, CURLUPART_URL, text, CURLU_NON_SUPPORT_SCHEME) != CURLUE_OK ||
        curl_url_set(parser, CURLUPART_FRAGMENT, NULL, 0) != CURLUE_OK)
        return error_set(err, EINVAL, "named a URL that cannot be read");
    AUTO(release_memory) char *whole = part_of(parser, CURLUPART_URL, 0);
    AUTO(release_memory) char *scheme = part_of(parser, CURLUPART_SCHEME, 0);
    AUTO(release_memory) char *user = part_of(parser, CURLUPART_USER, 0);
    AUTO(release_memory) char *name = part_of(parser, CURLUPART_HOST, 0);
    AUTO(release_memory) char *port = part_of(parser, CURLUPART_PORT, CURLU_DEFAULT_PORT);
    char host[REGISTRY_HOST_BYTES];
    if (!whole || !name || !port || user || snprintf(host, sizeof host, "%s:%s", name, port) >= (int)sizeof host)
        return error_set(err, EINVAL, "named a URL that cannot be used");
    make_lower_case(host);
    bool has_tls = text_is(scheme, "https");
    if (!has_tls && !(text_is(scheme, "http") && is_listed_as_plain(routes, host)))
        return error_set(err, EPERM, "led to a host without TLS that is not in imageLookup.plainHttp");
    registry_url_release(out);
    out->is_googles = has_tls && registry_is_googles(host);
    return (buffer_append_text(&out->text, whole) && buffer_printf(&out->origin, "%s://%s", scheme, host)) ||
           error_no_memory(err);
}

void registry_url_release(struct registry_url *url) {
    buffer_release(&url->text);
    buffer_release(&url->origin);
}
