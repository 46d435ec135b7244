#include "sidecar/backends/shared/cloud_api.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "common/clock.h"
#include "common/http/client.h"
#include "sidecar/backends/shared/duration.h"

static void write_labels(struct json_writer *json, const struct labels *labels, bool of_deployment) {
    json_begin_object(json, "labels");
    for (const struct label *label = labels->items; label < labels->items + labels->count; label++)
        if (label_is_of_deployment(label->name) == of_deployment)
            json_write_text(json, label->name, label->value);
    json_end_object(json);
}

static void write_deployment(struct json_writer *json, const struct origin *origin, size_t container,
                             const struct labels *labels) {
    json_begin_object(json, "deployment");
    json_write_text(json, "projectId", origin->project);
    json_write_text(json, "target", origin->config->containers[container].service);
    write_labels(json, labels, true);
    json_end_object(json);
}

static void append_collection(struct buffer *url, const struct origin *origin) {
    buffer_printf(url, "%s/v2/projects/", origin->config->backend.endpoint);
    http_append_escaped(url, origin->project);
    buffer_append_text(url, "/profiles");
}

/* ---- Turns ---- */

void cloud_api_write_poll(const struct origin *origin, const struct offer *offer, struct buffer *url,
                          struct buffer *body) {
    append_collection(url, origin);
    struct labels labels = origin_labels(origin, offer->container, offer->language);
    struct json_writer json = {.out = body};
    json_begin_object(&json, NULL);
    write_deployment(&json, origin, offer->container, &labels);
    json_begin_array(&json, "profileType");
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        if (offer->types & PROFILE_BIT(type))
            json_write_text(&json, NULL, profile_type_api_name(type));
    json_end_array(&json);
    json_end_object(&json);
}

/* The name becomes the path of the upload, which carries our token. */
static bool is_profile_name(const char *name) {
    size_t length = strlen(name);
    if (length > TURN_NAME_MAX_BYTES || strncmp(name, "projects/", 9) != 0 || !strstr(name, "/profiles/"))
        return false;
    bool climbs_out = strstr(name, "/../") || strcmp(name + length - 3, "/..") == 0;
    return !climbs_out;
}

bool cloud_api_read_turn(const struct buffer *reply, unsigned offered_types, int64_t usual_duration, struct turn *turn,
                         struct error *err) {
    AUTO(release_json) cJSON *json = json_parse(reply->data, reply->length, err);
    if (!json)
        return false;
    const char *name = json_text(json, "name", ""), *type = json_text(json, "profileType", "");
    if (!is_profile_name(name))
        return error_set(err, EINVAL, "it has no profile name of at most %d bytes", TURN_NAME_MAX_BYTES);
    if (!profile_type_find(type, &turn->type) || !(offered_types & PROFILE_BIT(turn->type)))
        return error_set(err, EINVAL, "it asks for the type \"%.40s\", which was not offered", type);
    turn->scale = 0;
    snprintf(turn->name, sizeof turn->name, "%s", name);
    int64_t duration = duration_read(json_text(json, "duration", "")) ?: usual_duration;
    turn->duration = profile_type_is_snapshot(turn->type) ? 0 : MIN(duration, TURN_MAX_SECONDS * SECOND);
    return true;
}

/* ---- Uploads ---- */

/* A name is opaque, but for its slashes. */
static void append_named(struct buffer *url, const struct origin *origin, const char *name) {
    char copy[TURN_NAME_MAX_BYTES + 1], *rest = copy;
    snprintf(copy, sizeof copy, "%s", name);
    buffer_printf(url, "%s/v2", origin->config->backend.endpoint);
    while (rest) {
        buffer_append_text(url, "/");
        http_append_escaped(url, strsep(&rest, "/"));
    }
}

static void write_duration(struct json_writer *json, int64_t duration) {
    if (duration <= 0)
        return;
    char text[32];
    snprintf(text, sizeof text, "%" PRId64 ".%09" PRId64 "s", duration / SECOND, duration % SECOND);
    json_write_text(json, "duration", text);
}

void cloud_api_add_profile(const struct origin *origin, const struct parcel *parcel, struct upload_request *request) {
    const struct envelope *envelope = &parcel->envelope;
    struct labels labels = origin_labels_of_profile(origin, envelope);
    struct json_writer *json = body_writer(&request->body);
    json_begin_object(json, NULL);
    write_deployment(json, origin, envelope->container, &labels);
    write_labels(json, &labels, false);
    json_write_text(json, "profileType", profile_type_api_name(envelope->type));
    if (*envelope->name) {
        write_duration(json, envelope->asked_duration);
        json_write_text(json, "name", envelope->name);
        request->method = "PATCH";
        append_named(&request->url, origin, envelope->name);
    } else {
        write_duration(json, envelope->duration);
        request->method = "POST";
        append_collection(&request->url, origin);
        buffer_append_text(&request->url, ":createOffline");
    }
    body_write_profile(&request->body, "profileBytes", &parcel->contents);
    json_end_object(json);
}
