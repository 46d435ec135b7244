/* What decides where a lookup and its credentials go. The first line is an image's name, and the rest is taken in turn
 * as a challenge, a redirect, a token service's reply and a pull secret. */
#include <stdint.h>

#include "common/base64.h"
#include "webhook/decisions/text/words.h"
#include "webhook/registry/challenge.h"
#include "webhook/registry/pull_secret.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct registry_routes routes = {.plain_http = {(const char *[]){"plain:80"}, 1},
                                              .mirrors = {(const char *[]){"far.example=near.example/far"}, 1}};

static void check_url(const char *base, const char *text) {
    AUTO(registry_url_release) struct registry_url url = {0}, again = {0};
    struct error err;
    if (!registry_url_read(base, text, &routes, &url, &err))
        return;
    if (!text_starts_with(url.origin.data, "https://") && !text_is(url.origin.data, "http://plain:80"))
        abort();
    /* libcurl will read the text once more, and must find the origin that was judged. */
    if (registry_url_read(NULL, url.text.data, &routes, &again, &err) && !text_is(url.origin.data, again.origin.data))
        abort();
}

static void check_secret(const char *file, const struct image_location *image) {
    AUTO(buffer_release) struct buffer encoded = {0};
    base64_encode(&encoded, file, strlen(file));
    AUTO(release_json) cJSON *secret = cJSON_CreateObject();
    cJSON_AddStringToObject(secret, "type", "kubernetes.io/dockerconfigjson");
    cJSON_AddStringToObject(cJSON_AddObjectToObject(secret, "data"), ".dockerconfigjson", buffer_text(&encoded));
    AUTO(logins_release) struct logins logins = {0};
    if (pull_secret_read(secret, image, &logins) && logins.count && !strchr(logins.items[logins.count - 1].data, ':'))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO(release_memory) char *whole = strndup((const char *)data, size);
    char *rest = whole;
    struct image_location image;
    if (!image_locate(strsep(&rest, "\n"), &routes, &image) || !rest)
        return 0;
    if (strpbrk(image.registry, "/@?#% \r") || strpbrk(image.repository, "@?#% \r") || strstr(image.repository, "..") ||
        strpbrk(image.reference, "/?#% \r"))
        abort();
    AUTO(challenge_release) struct challenge challenge = {0};
    AUTO(buffer_release) struct buffer url = {0}, token = {0};
    challenge_read(rest, &challenge);
    if (challenge.scheme == LOGIN_BEARER && challenge_append_token_url(&challenge, image.repository, &url))
        check_url(NULL, url.data);
    check_url("https://registry.example/v2/app/blobs/x", rest);
    if (token_reply_read(rest, strlen(rest), &token) && strpbrk(token.data, "\r\n "))
        abort();
    check_secret(rest, &image);
    return 0;
}
