#include "collector/api/messages.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "common/base64.h"
#include "common/gzip.h"
#include "contract/labels.h"
#include "contract/phrase.h"

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define DIGITS "0123456789"

/* Protobuf's JSON takes a field by either spelling. */
struct field {
    const char *name, *proto_name;
    cJSON **value; /* NULL for a field that is allowed and not used */
};

static bool read_fields(const cJSON *object, const char *what, const struct field *fields, struct error *err) {
    if (!cJSON_IsObject(object))
        return error_set(err, EINVAL, "%s must be a JSON object", what);
    cJSON *item;
    cJSON_ArrayForEach (item, object) {
        const struct field *field = fields;
        while (field->name && strcmp(item->string, field->name) != 0 &&
               !(field->proto_name && strcmp(item->string, field->proto_name) == 0))
            field++;
        if (!field->name)
            return error_set(err, EINVAL, "unknown name \"%.100s\" in %s", item->string, what);
        if (field->value && !cJSON_IsNull(item))
            *field->value = item;
    }
    return true;
}

/* cJSON takes some 64 bytes for each value, however short. Base64 has none of these marks. */
static cJSON *parse_body(const struct api_request *request, struct error *err) {
    size_t values = 0;
    for (size_t i = 0; i < request->body_length; i++)
        values += request->body[i] == ',' || request->body[i] == '[' || request->body[i] == '{';
    if (values <= API_MAX_JSON_VALUES)
        return json_parse(request->body, request->body_length, err);
    error_set(err, EFBIG, "the request has more than the limit of %d JSON values", API_MAX_JSON_VALUES);
    return NULL;
}

/* Letters or digits at both ends, and only `inner` between them. */
static bool is_identifier(const char *text, const char *inner, size_t longest) {
    size_t length = strlen(text);
    return length && length <= longest && strspn(text, inner) == length && strchr(LOWER DIGITS, text[0]) &&
           strchr(LOWER DIGITS, text[length - 1]);
}

bool api_check_project(const char *project, struct error *err) {
    return (is_identifier(project, LOWER DIGITS "-:.", PROJECT_SIZE - 1) && strlen(project) >= 6 &&
            strchr(LOWER, project[0])) ||
           error_set(err, EINVAL, "project \"%.100s\" does not match ^[a-z][-a-z0-9:.]{4,61}[a-z0-9]$", project);
}

static int compare_keys(const void *left, const void *right) {
    return strcmp((*(const cJSON *const *)left)->string, (*(const cJSON *const *)right)->string);
}

/* Checks labels, which may be NULL, and writes them with sorted keys. */
static bool read_labels(const cJSON *labels, struct buffer *out, struct error *err) {
    if (labels && !cJSON_IsObject(labels))
        return error_set(err, EINVAL, "labels must be a JSON object");
    const cJSON *sorted[LABELS_MAX_TOTAL_BYTES], *label;
    size_t count = 0, bytes = 0;
    cJSON_ArrayForEach (label, labels) {
        if (!is_identifier(label->string, LOWER DIGITS "-", 63))
            return error_set(err, EINVAL, "label name \"%.100s\" does not match ^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$",
                             label->string);
        if (!cJSON_IsString(label) || strlen(label->valuestring) > LABEL_MAX_VALUE_BYTES)
            return error_set(err, EINVAL, "label \"%s\" must be a string of at most %d bytes", label->string,
                             LABEL_MAX_VALUE_BYTES);
        if ((bytes += strlen(label->string) + strlen(label->valuestring)) > LABELS_MAX_TOTAL_BYTES)
            return error_set(err, EINVAL, "labels take more than the limit of %d bytes", LABELS_MAX_TOTAL_BYTES);
        sorted[count++] = label;
    }
    qsort(sorted, count, sizeof(const cJSON *), compare_keys);
    struct json_writer json = {.out = out};
    json_begin_object(&json, NULL);
    for (size_t i = 0; i < count; i++) {
        if (i && compare_keys(&sorted[i - 1], &sorted[i]) == 0)
            return error_set(err, EINVAL, "label \"%s\" is given twice", sorted[i]->string);
        json_write_text(&json, sorted[i]->string, sorted[i]->valuestring);
    }
    json_end_object(&json);
    return !out->failed || error_no_memory(err);
}

/* A caller that is confined to a namespace may leave the label out, but not name another. */
static bool claim_namespace(cJSON *labels, const char *namespace, struct error *err) {
    const cJSON *claimed = json_get(labels, LABEL_NAMESPACE);
    if (!claimed)
        return cJSON_AddStringToObject(labels, LABEL_NAMESPACE, namespace) || error_no_memory(err);
    return !cJSON_IsString(claimed) || strcmp(claimed->valuestring, namespace) == 0 ||
           error_set(err, EACCES, "a token of namespace %s may not write to namespace \"%.100s\"", namespace,
                     claimed->valuestring);
}

static bool read_project(const struct api_request *request, struct deployment *out, struct error *err) {
    snprintf(out->project, sizeof out->project, "%s", request->project);
    return api_check_project(request->project, err);
}

static bool read_deployment(const struct api_request *request, cJSON *json, struct deployment *out, struct error *err) {
    cJSON *project = NULL, *target = NULL, *labels = NULL;
    const struct field fields[] = {
        {"projectId", "project_id", &project}, {"target", NULL, &target}, {"labels", NULL, &labels}, {0}};
    if (!json)
        return error_set(err, EINVAL, "deployment is required");
    if (!read_fields(json, "deployment", fields, err) || !read_project(request, out, err))
        return false;
    if (project && !(cJSON_IsString(project) && strcmp(project->valuestring, request->project) == 0))
        return error_set(err, EINVAL, "deployment.projectId must be the path's project, %s", request->project);
    const char *name = cJSON_GetStringValue(target) ?: "";
    if (!is_identifier(name, LOWER DIGITS "-_.", TARGET_SIZE - 1))
        return error_set(err, EINVAL, "target \"%.100s\" does not match ^[a-z0-9]([-a-z0-9_.]{0,253}[a-z0-9])?$", name);
    snprintf(out->target, sizeof out->target, "%s", name);

    if (!labels && !(labels = cJSON_AddObjectToObject(json, "labels")))
        return error_no_memory(err);
    if (request->namespace && cJSON_IsObject(labels) && !claim_namespace(labels, request->namespace, err))
        return false;
    return read_labels(labels, &out->labels, err) || error_wrap(err, "deployment");
}

static const char *type_name_at(size_t index) {
    return API_TYPE_FIRST + index < API_TYPE_END ? api_type_name(API_TYPE_FIRST + index) : NULL;
}

static bool read_type(const cJSON *json, enum api_type *type, struct error *err) {
    for (*type = API_TYPE_FIRST; *type < API_TYPE_END; ++*type)
        if (cJSON_IsString(json) ? strcasecmp(json->valuestring, api_type_name(*type)) == 0
                                 : cJSON_IsNumber(json) && json->valuedouble == *type)
            return true;
    return error_set(err, EINVAL, "profileType must be one of %s", phrase_of(type_name_at, " and ").text);
}

static bool read_duration(const cJSON *json, int64_t *duration, struct error *err) {
    if (!json)
        return true;
    const char *text = cJSON_GetStringValue(json) ?: "";
    size_t whole = strspn(text, DIGITS), fraction = text[whole] == '.' ? strspn(text + whole + 1, DIGITS) : 0;
    if (whole == 0 || whole > 9 || fraction > 9 || strcmp(text + whole + (fraction ? fraction + 1 : 0), "s") != 0)
        return error_set(err, EINVAL, "duration must be seconds followed by s, such as \"10s\" or \"0.500s\"");
    *duration = (int64_t)(strtod(text, NULL) * SECOND + 0.5);
    return true;
}

static bool read_bytes(const cJSON *json, struct buffer *out, struct error *err) {
    const char *text = cJSON_GetStringValue(json);
    if (!text || !*text)
        return error_set(err, EINVAL, "profileBytes is required, as a base64 string");
    if (!base64_decode(out, text, strlen(text)))
        return out->failed ? error_no_memory(err) : error_set(err, EINVAL, "profileBytes is not base64");
    if (out->length > API_MAX_PROFILE_BYTES)
        return error_set(err, EFBIG, "profileBytes is larger than the limit of %d bytes", API_MAX_PROFILE_BYTES);
    return gzip_has_magic(out->data, out->length) || error_set(err, EINVAL, "profileBytes must be a gzipped pprof");
}

bool api_read_create(const struct api_request *request, struct upload *out, unsigned *types, struct error *err) {
    cJSON *deployment = NULL, *list = NULL, *item;
    const struct field fields[] = {
        {"deployment", NULL, &deployment}, {"profileType", "profile_type", &list}, {.name = "parent"}, {0}};
    AUTO(release_json) cJSON *json = parse_body(request, err);
    if (!json || !read_fields(json, "the request", fields, err) ||
        !read_deployment(request, deployment, &out->deployment, err))
        return false;
    if (!cJSON_IsArray(list) || !list->child)
        return error_set(err, EINVAL, "profileType must be an array of at least one type");
    *types = 0;
    cJSON_ArrayForEach (item, list) {
        enum api_type type;
        if (!read_type(item, &type, err))
            return false;
        *types |= 1U << type;
    }
    return true;
}

struct profile_fields {
    cJSON *name, *type, *deployment, *duration, *bytes, *labels;
};

static bool read_profile_fields(const cJSON *json, struct profile_fields *out, struct error *err) {
    const struct field fields[] = {{"name", NULL, &out->name},
                                   {"profileType", "profile_type", &out->type},
                                   {"deployment", NULL, &out->deployment},
                                   {"duration", NULL, &out->duration},
                                   {"profileBytes", "profile_bytes", &out->bytes},
                                   {"labels", NULL, &out->labels},
                                   {"startTime", "start_time", NULL},
                                   {0}};
    return json && read_fields(json, "the profile", fields, err);
}

bool api_read_offline(const struct api_request *request, struct upload *out, struct error *err) {
    struct profile_fields fields = {0};
    AUTO(release_json) cJSON *json = parse_body(request, err);
    return read_profile_fields(json, &fields, err) &&
           read_deployment(request, fields.deployment, &out->deployment, err) &&
           read_type(fields.type, &out->type, err) && read_duration(fields.duration, &out->duration, err) &&
           read_labels(fields.labels, &out->labels, err) && read_bytes(fields.bytes, &out->bytes, err);
}

/* A scheduled profile's name is hex throughout: key, type, start and duration in milliseconds, and a random end. */
enum { KEY_DIGITS = DEPLOYMENT_KEY_SIZE - 1, START_DIGITS = 11, DURATION_DIGITS = 7, RANDOM_DIGITS = 12 };

void api_name_profile(struct upload *upload) {
    char random[RANDOM_DIGITS + 1];
    model_random_id(random, sizeof random);
    snprintf(upload->name, sizeof upload->name, "%s%x%0*" PRIx64 "%0*" PRIx64 "%s", upload->deployment.key,
             upload->type, START_DIGITS, upload->start / MILLISECOND, DURATION_DIGITS, upload->duration / MILLISECOND,
             random);
}

static int64_t take_hex(const char **text, int count) {
    char digits[16];
    snprintf(digits, sizeof digits, "%.*s", count, *text);
    *text += count;
    return strtoll(digits, NULL, 16);
}

static bool read_name(const char *name, struct upload *out, struct error *err) {
    const size_t length = KEY_DIGITS + 1 + START_DIGITS + DURATION_DIGITS + RANDOM_DIGITS;
    if (strlen(name) == length && strspn(name, DIGITS "abcdef") == length) {
        snprintf(out->name, sizeof out->name, "%s", name);
        snprintf(out->deployment.key, sizeof out->deployment.key, "%.*s", KEY_DIGITS, name);
        const char *rest = name + KEY_DIGITS;
        out->type = (enum api_type)take_hex(&rest, 1);
        bool overflows = __builtin_mul_overflow(take_hex(&rest, START_DIGITS), MILLISECOND, &out->start);
        out->duration = take_hex(&rest, DURATION_DIGITS) * MILLISECOND;
        if (!overflows && out->type > API_TYPE_NONE && out->type < API_TYPE_END)
            return true;
    }
    return error_set(err, ENOENT, "CreateProfile gave no profile the name \"%.100s\"", name);
}

static bool read_mask(const char *mask, bool *has_labels, struct error *err) {
    bool has_bytes = !mask || !*mask;
    *has_labels = has_bytes;
    for (size_t length; mask && *mask; mask += length + (mask[length] == ',')) {
        char path[16];
        length = strcspn(mask, ",");
        snprintf(path, sizeof path, "%.*s", (int)length, mask);
        if (strcmp(path, "labels") == 0)
            *has_labels = true;
        else if (strcmp(path, "profileBytes") == 0 || strcmp(path, "profile_bytes") == 0)
            has_bytes = true;
        else
            return error_set(err, EINVAL, "updateMask may name only profileBytes and labels");
    }
    return has_bytes || error_set(err, EINVAL, "updateMask must name profileBytes");
}

bool api_read_update(const struct api_request *request, struct upload *out, struct error *err) {
    struct profile_fields fields = {0};
    bool has_labels;
    AUTO(release_json) cJSON *json = parse_body(request, err);
    return read_profile_fields(json, &fields, err) && read_project(request, &out->deployment, err) &&
           read_name(request->name, out, err) && read_mask(request->update_mask, &has_labels, err) &&
           read_labels(has_labels ? fields.labels : NULL, &out->labels, err) &&
           read_bytes(fields.bytes, &out->bytes, err);
}

/* As protobuf's JSON writes one, with no, three or nine decimals. */
static void write_duration(struct json_writer *json, const char *key, int64_t duration) {
    int64_t fraction = duration % SECOND;
    json_begin_string(json, key);
    buffer_printf(json->out, "%" PRId64, duration / SECOND);
    if (fraction % MILLISECOND)
        buffer_printf(json->out, ".%09" PRId64, fraction);
    else if (fraction)
        buffer_printf(json->out, ".%03" PRId64, fraction / MILLISECOND);
    buffer_append_text(json->out, "s");
    json_end_string(json);
}

void api_write_profile(struct json_writer *json, const struct upload *upload, bool listed) {
    const struct deployment *deployment = &upload->deployment;
    char name[sizeof "projects//profiles/" + PROJECT_SIZE + PROFILE_NAME_SIZE];
    snprintf(name, sizeof name, "projects/%s/profiles/%s", deployment->project, upload->name);
    json_begin_object(json, NULL);
    json_write_text(json, "name", name);
    json_write_text(json, "profileType", api_type_name(upload->type));
    json_begin_object(json, "deployment");
    json_write_text(json, "projectId", deployment->project);
    json_write_text(json, "target", deployment->target);
    json_write_json(json, "labels", buffer_text(&deployment->labels));
    json_end_object(json);
    write_duration(json, "duration", upload->duration);
    if (upload->labels.length > strlen("{}"))
        json_write_json(json, "labels", upload->labels.data);
    if (listed) {
        const struct timestamp start = clock_timestamp(upload->start);
        json_write_text(json, "startTime", start.text);
        json_begin_string(json, "profileBytes");
        base64_encode(json->out, upload->bytes.data, upload->bytes.length);
        json_end_string(json);
    }
    json_end_object(json);
}

/* A google.rpc.Status. `retry_seconds` is NULL if it has no RetryInfo. */
static int write_status(struct buffer *out, int http, const char *status, const char *message,
                        const unsigned *retry_seconds) {
    struct json_writer json = {.out = out};
    json_begin_object(&json, NULL);
    json_begin_object(&json, "error");
    json_write_integer(&json, "code", http);
    json_write_text(&json, "status", status);
    json_write_text(&json, "message", message);
    if (retry_seconds) {
        json_begin_array(&json, "details");
        json_begin_object(&json, NULL);
        json_write_text(&json, "@type", "type.googleapis.com/google.rpc.RetryInfo");
        write_duration(&json, "retryDelay", *retry_seconds * SECOND);
        json_end_object(&json);
        json_end_array(&json);
    }
    json_end_object(&json);
    json_end_object(&json);
    return http;
}

int api_write_error(struct buffer *out, const struct error *err) {
    static const struct {
        int code, http;
        const char *status;
    } statuses[] = {
        {EINVAL, 400, "INVALID_ARGUMENT"},
        {EFBIG, 400, "INVALID_ARGUMENT"},
        {E2BIG, 400, "INVALID_ARGUMENT"},
        {EDOM, 400, "FAILED_PRECONDITION"},
        {ENOKEY, 401, "UNAUTHENTICATED"},
        {EACCES, 403, "PERMISSION_DENIED"},
        {ENOENT, 404, "NOT_FOUND"},
        {EDQUOT, 429, "RESOURCE_EXHAUSTED"},
        {ENOSPC, 429, "RESOURCE_EXHAUSTED"},
        {EAGAIN, 503, "UNAVAILABLE"},
        {0, 500, "INTERNAL"},
    };
    size_t i = 0;
    while (statuses[i].code && statuses[i].code != err->code)
        i++;
    return write_status(out, statuses[i].http, statuses[i].status, err->text, NULL);
}

int api_write_backoff(struct buffer *out, unsigned seconds) {
    char message[64];
    snprintf(message, sizeof message, "generic::aborted: action throttled, backoff for %us", seconds);
    return write_status(out, 409, "ABORTED", message, &seconds);
}
