#include "webhook/server/probe.h"

#include "common/json_writer.h"
#include "contract/probe.h"
#include "webhook/decisions/admission/review.h"

bool probe_serve(struct http_exchange *exchange) {
    if (!text_starts_with(exchange->path, PROBE_PATH))
        return false;
    struct error err;
    AUTO(release_json) cJSON *review = review_parse(exchange->body, exchange->body_length, &(bool){0}, &err);
    const char *uid = json_text(json_get(review, "request"), "uid", NULL);
    if (!uid) {
        http_reply_text(exchange, 400, "expected an AdmissionReview with a request.uid");
        return true;
    }
    char answer[128];
    snprintf(answer, sizeof answer, PROBE_ANSWER "%s", exchange->path + strlen(PROBE_PATH));
    AUTO(buffer_release) struct buffer reply = {0};
    struct json_writer json = {.out = &reply};
    json_begin_object(&json, NULL);
    json_write_text(&json, "apiVersion", "admission.k8s.io/v1");
    json_write_text(&json, "kind", "AdmissionReview");
    json_begin_object(&json, "response");
    json_write_text(&json, "uid", uid);
    json_write_flag(&json, "allowed", true);
    json_write_texts(&json, "warnings", (const char *const[]){answer, NULL});
    json_end_object(&json);
    json_end_object(&json);
    http_reply_buffer(exchange, 200, "application/json", &reply);
    return true;
}
