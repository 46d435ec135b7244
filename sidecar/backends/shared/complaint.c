#include "sidecar/backends/shared/complaint.h"

#include <string.h>

#include "sidecar/backends/shared/duration.h"

static int64_t asked_delay(const struct complaint *complaint, const struct http_reply *reply) {
    const cJSON *details = json_get(complaint->error, "details"), *item = NULL;
    cJSON_ArrayForEach (item, details) {
        const char *retry_info = json_text(item, "retryDelay", NULL);
        if (retry_info)
            return duration_read(retry_info);
    }
    static const char lead[] = "backoff for ";
    const char *phrase = strstr(complaint->message, lead);
    if (phrase)
        return duration_read(phrase + strlen(lead));
    char seconds[16], duration[sizeof seconds + 1];
    if (!http_reply_header(reply, "Retry-After", seconds, sizeof seconds))
        return 0;
    snprintf(duration, sizeof duration, "%ss", seconds);
    return duration_read(duration);
}

void complaint_read(struct complaint *complaint, const struct http_reply *reply) {
    complaint->status = reply->status;
    complaint->json = json_parse(reply->body.data, reply->body.length, &(struct error){0});
    complaint->error = json_get(complaint->json, "error") ?: complaint->json;
    complaint->code = json_text(complaint->error, "status", "");
    complaint->message = json_text(complaint->error, "message", buffer_text(&reply->body));
    if (*complaint->message)
        snprintf(complaint->said, sizeof complaint->said, "answered %d (\"%.350s\")", reply->status,
                 complaint->message);
    else
        snprintf(complaint->said, sizeof complaint->said, "answered %d", reply->status);
    complaint->asked_delay = asked_delay(complaint, reply);
}

void complaint_release(struct complaint *complaint) {
    cJSON_Delete(complaint->json);
}

bool complaint_has_reason(const struct complaint *complaint, const char *reason) {
    static const char *const lists[] = {"details", "errors"}; /* the newer format, and the older */
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        const cJSON *list = json_get(complaint->error, lists[i]), *item = NULL;
        cJSON_ArrayForEach (item, list) {
            if (strcasecmp(json_text(item, "reason", ""), reason) == 0)
                return true;
        }
    }
    return false;
}
