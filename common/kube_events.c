#include "common/kube_events.h"

#include <ctype.h>
#include <errno.h>
#include <openssl/sha.h>
#include <string.h>

#include "common/clock.h"
#include "common/json_writer.h"

enum { NAME_MAX_BYTES = 253, DIGEST_BYTES = 8, STEM_MAX_BYTES = NAME_MAX_BYTES - 1 - 2 * DIGEST_BYTES };

#define POST_TIMEOUT (10 * SECOND)

static bool append_name(struct buffer *name, const struct kube_event *event) {
    AUTO(buffer_release) struct buffer said = {0};
    if (!buffer_printf(&said, "%s\n%s\n%s\n%d\n%s", event->about.uid, event->reporter, event->reason, event->is_warning,
                       event->identity ?: event->message))
        return false;
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)said.data, said.length, digest);
    size_t stem = strnlen(event->about.name, STEM_MAX_BYTES);
    while (stem && !isalnum((unsigned char)event->about.name[stem - 1]))
        stem--;
    buffer_printf(name, "%.*s.", (int)stem, event->about.name);
    for (size_t i = 0; i < DIGEST_BYTES; i++)
        buffer_printf(name, "%02x", digest[i]);
    return !name->failed;
}

static void write_message(struct json_writer *json, const char *message) {
    char cut[KUBE_EVENT_MAX_MESSAGE_BYTES + 1];
    if (strlen(message) > KUBE_EVENT_MAX_MESSAGE_BYTES) {
        int length = KUBE_EVENT_MAX_MESSAGE_BYTES - (int)strlen("...");
        while (length && (message[length] & 0xc0) == 0x80) /* inside a character */
            length--;
        snprintf(cut, sizeof cut, "%.*s...", length, message);
        message = cut;
    }
    json_write_text(json, "message", message);
}

bool kube_event_append(struct buffer *out, const struct kube_event *event, int64_t now) {
    AUTO(buffer_release) struct buffer name = {0};
    if (!append_name(&name, event))
        return false;
    struct json_writer json = {.out = out};
    json_begin_object(&json, NULL);
    json_write_text(&json, "apiVersion", "v1");
    json_write_text(&json, "kind", "Event");
    json_begin_object(&json, "metadata");
    json_write_text(&json, "name", name.data);
    json_write_text(&json, "namespace", event->about.namespace);
    json_end_object(&json);
    json_begin_object(&json, "involvedObject");
    json_write_text(&json, "apiVersion", event->about.api_version);
    json_write_text(&json, "kind", event->about.kind);
    json_write_text(&json, "namespace", event->about.namespace);
    json_write_text(&json, "name", event->about.name);
    json_write_text(&json, "uid", event->about.uid);
    json_end_object(&json);
    json_write_text(&json, "type", event->is_warning ? "Warning" : "Normal");
    json_write_text(&json, "reason", event->reason);
    write_message(&json, event->message);
    json_begin_object(&json, "source");
    json_write_text(&json, "component", event->reporter);
    json_end_object(&json);
    json_write_text(&json, "reportingComponent", event->reporter);
    json_write_text(&json, "firstTimestamp", clock_timestamp(now).text);
    json_write_text(&json, "lastTimestamp", clock_timestamp(now).text);
    json_write_integer(&json, "count", 1);
    json_end_object(&json);
    return !out->failed;
}

struct http_call *kube_event_post(struct kube_api *api, const struct kube_event *event, http_done *done, void *context,
                                  struct error *err) {
    AUTO(buffer_release) struct buffer path = {0}, body = {0};
    buffer_append_text(&path, "/api/v1/namespaces/");
    http_append_escaped(&path, event->about.namespace);
    if (!buffer_append_text(&path, "/events") || !kube_event_append(&body, event, clock_calendar())) {
        error_no_memory(err);
        return NULL;
    }
    const struct http_request request = {
        .url = path.data, .body = body.data, .body_size = body.length, .timeout = POST_TIMEOUT};
    return kube_api_send(api, &request, done, context, err);
}

bool kube_event_result(const struct http_reply *reply, struct error *err) {
    AUTO(release_json) cJSON *created = kube_api_result(reply, err);
    return created || err->code == EEXIST;
}
