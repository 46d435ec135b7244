#include "sidecar/backends/cloud_api.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "common/clock.h"
#include "common/http/client.h"

enum { DAY_SECONDS = 86400 };

static void append_member(struct buffer *out, const char *separator, const char *name, const char *value) {
    buffer_printf(out, "%s\"%s\":", separator, name);
    json_append_string(out, value, strlen(value));
}

static void append_labels(struct buffer *out, const struct labels *labels, size_t first, size_t end) {
    buffer_append_text(out, ",\"labels\":{");
    for (size_t i = first; i < end; i++)
        append_member(out, i == first ? "" : ",", labels->items[i].name, labels->items[i].value);
    buffer_append_text(out, "}");
}

static void begin_message(struct buffer *out, const struct origin *origin, size_t container,
                          const struct labels *labels) {
    append_member(out, "{\"deployment\":{", "projectId", origin->project);
    append_member(out, ",", "target", origin->config->containers[container].service);
    append_labels(out, labels, 0, labels->deployment_count);
    buffer_append_text(out, "}");
}

static void append_collection(struct buffer *url, const struct origin *origin) {
    buffer_printf(url, "%s/v2/projects/", origin->config->backend.endpoint);
    http_append_escaped(url, origin->project);
    buffer_append_text(url, "/profiles");
}

/* A name is opaque, but for its slashes. */
static void append_named(struct buffer *url, const struct origin *origin, const char *name) {
    char copy[PROFILE_NAME_MAX_BYTES + 1], *rest = copy;
    snprintf(copy, sizeof copy, "%s", name);
    buffer_printf(url, "%s/v2", origin->config->backend.endpoint);
    while (rest) {
        buffer_append_text(url, "/");
        http_append_escaped(url, strsep(&rest, "/"));
    }
}

void cloud_api_create(const struct origin *origin, size_t container, const char *language, unsigned types,
                      struct buffer *url, struct buffer *body) {
    struct labels labels = origin_labels(origin, container, language);
    append_collection(url, origin);
    begin_message(body, origin, container, &labels);
    buffer_append_text(body, ",\"profileType\":[");
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        if (types & PROFILE_BIT(type))
            buffer_printf(body, "%s\"%s\"", types & (PROFILE_BIT(type) - 1) ? "," : "", profile_type_api_name(type));
    buffer_append_text(body, "]}");
}

const char *cloud_api_upload(const struct origin *origin, const struct queued *entry, const struct envelope *envelope,
                             struct buffer *url, struct body *body) {
    struct labels labels = origin_labels(origin, entry->container, envelope->language);
    struct buffer *text = &body->text;
    bool named = *envelope->name;
    begin_message(text, origin, entry->container, &labels);
    append_labels(text, &labels, labels.deployment_count, labels.count);
    append_member(text, ",", "profileType", profile_type_api_name(envelope->type));
    int64_t duration = named ? envelope->asked_duration : envelope->duration;
    if (duration > 0)
        buffer_printf(text, ",\"duration\":\"%" PRId64 ".%09" PRId64 "s\"", duration / SECOND, duration % SECOND);
    if (named) {
        append_member(text, ",", "name", envelope->name);
        append_named(url, origin, envelope->name);
    } else {
        append_collection(url, origin);
        buffer_append_text(url, ":createOffline");
    }
    buffer_append_text(text, ",\"profileBytes\":");
    body_add_profile(body, entry);
    buffer_append_text(text, "}");
    return named ? "PATCH" : "POST";
}

int64_t cloud_api_read_duration(const char *text) {
    static const struct {
        const char *suffix;
        double seconds;
    } units[] = {{"ms", 1e-3}, {"us", 1e-6}, {"µs", 1e-6}, {"ns", 1e-9}, {"h", 3600}, {"m", 60}, {"s", 1}};
    double seconds = 0;
    while (isdigit((unsigned char)*text)) {
        char *end = NULL;
        double amount = strtod(text, &end);
        size_t i = 0;
        while (i < COUNT_OF(units) && strncmp(end, units[i].suffix, strlen(units[i].suffix)) != 0)
            i++;
        if (i == COUNT_OF(units))
            return 0;
        seconds += amount * units[i].seconds;
        text = end + strlen(units[i].suffix);
    }
    return (int64_t)(MIN(seconds, DAY_SECONDS) * 1e9 + 0.5);
}

static bool is_profile_name(const char *name) {
    size_t length = strlen(name);
    return length <= PROFILE_NAME_MAX_BYTES && strncmp(name, "projects/", 9) == 0 && strstr(name, "/profiles/") &&
           !strstr(name, "/../") && (length < 3 || strcmp(name + length - 3, "/..") != 0);
}

bool cloud_api_read_turn(const struct buffer *reply, unsigned offered_types, int64_t usual_duration, struct turn *turn,
                         struct error *err) {
    AUTO(release_json) cJSON *json = json_parse(reply->data, reply->length, err);
    if (!json)
        return false;
    const char *name = json_text(json, "name", ""), *type = json_text(json, "profileType", "");
    if (!is_profile_name(name))
        return error_set(err, EINVAL, "it has no profile name of at most %d bytes", PROFILE_NAME_MAX_BYTES);
    if (!profile_type_find(type, &turn->type) || !(offered_types & PROFILE_BIT(turn->type)))
        return error_set(err, EINVAL, "it asks for the type \"%.40s\", which was not offered", type);
    snprintf(turn->name, sizeof turn->name, "%s", name);
    int64_t duration = cloud_api_read_duration(json_text(json, "duration", "")) ?: usual_duration;
    turn->duration = profile_type_is_snapshot(turn->type) ? 0 : MIN(duration, TURN_MAX_SECONDS * SECOND);
    return true;
}
