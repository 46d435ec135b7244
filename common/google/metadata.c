#include "common/google/metadata.h"

#include <errno.h>
#include <string.h>

#include "common/clock.h"

enum { METADATA_TIMEOUT_SECONDS = 5, METADATA_REPLY_MAX_BYTES = 64 * 1024 };

static const char *host(void) {
    const char *chosen = getenv("GCE_METADATA_HOST");
    return chosen && *chosen ? chosen : "metadata.google.internal";
}

struct http_call *google_metadata_send(struct http_client *client, const char *path, http_done *done, void *context,
                                       struct error *err) {
    AUTO(buffer_release) struct buffer url = {0};
    if (!buffer_printf(&url, "http://%s/computeMetadata/v1/%s", host(), path)) {
        error_no_memory(err);
        return NULL;
    }
    const struct http_request request = {.url = url.data,
                                         .headers = HTTP_HEADERS("Metadata-Flavor: Google"),
                                         .timeout = METADATA_TIMEOUT_SECONDS * SECOND,
                                         .reply_limit = METADATA_REPLY_MAX_BYTES,
                                         .direct = true};
    return http_client_send(client, &request, done, context, err);
}

bool google_metadata_check(const struct http_reply *reply, struct error *err) {
    char flavor[16];
    if (!reply->status)
        return error_set(err, EHOSTUNREACH, "the metadata server at %s cannot be reached (%s)", host(),
                         reply->error.text);
    if (!http_reply_header(reply, "Metadata-Flavor", flavor, sizeof flavor) || strcmp(flavor, "Google") != 0)
        return error_set(err, EHOSTUNREACH, "what answered %d at %s is not a metadata server", reply->status, host());
    if (http_reply_ok(reply))
        return true;
    bool passing = reply->status >= 500 || reply->status == 408 || reply->status == 429;
    int code = passing ? EHOSTUNREACH : reply->status == 404 ? ENOENT : EACCES;
    const char *words = buffer_text(&reply->body);
    size_t length = strcspn(words, "\r\n");
    return error_set(err, code, "the metadata server answered %d (%.*s)", reply->status,
                     (int)(length < 300 ? length : 300), words);
}
