/* podprof export: downloads profiles from the collector or from Google, for keeping. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/profiles/link.h"
#include "cli/profiles/times.h"
#include "common/base64.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/google/auth.h"
#include "common/log.h"
#include "contract/backends.h"
#include "contract/labels.h"
#include "contract/profile_types.h"

#define GOOGLE_ENDPOINT "https://cloudprofiler.googleapis.com"

enum { ATTEMPTS = 5, MAX_NAME_BYTES = 160, MAX_PAGE_SIZE = 1000 };

static struct {
    const char *out, *backend, *project, *namespace, *service, *version, *type, *since, *until;
    double page_size;
    struct link_options link;
} settings = {.backend = "collector", .page_size = 250};

static char type_help[sizeof(struct phrase) + 16];

static const struct usage usage = {
    .command = "podprof export",
    .synopsis = "--out DIR [options]",
    .summary =
        "Saves profiles as DIR/NAMESPACE/SERVICE/VERSION/TYPE/TIME-ID.pb.gz, each with its labels in a .json file.\n"
        "Files that are there already are left alone, so a second run adds only what is new.",
    .options =
        (struct option_spec[]){
            {"out", "DIR", "Where to save them", .text = &settings.out},
            {"backend", "collector|google", "Where they are (collector)", .text = &settings.backend},
            {"project", "ID", "The project (podprof; for Google, that of the credentials)", .text = &settings.project},
            {"namespace", "NAME", "Only this namespace", 'n', .text = &settings.namespace},
            {"service", "NAME", "Only this service", .text = &settings.service},
            {"service-version", "VERSION", "Only this version", .text = &settings.version},
            {"type", "TYPE", type_help, .text = &settings.type},
            {"since", "TIME", "Only from then on: 12h, 7d, 2026-05-01 or RFC 3339", .text = &settings.since},
            {"until", "TIME", "Only before then", .text = &settings.until},
            {"page-size", "COUNT", "Profiles for each request, up to 1000 (250)", .number = &settings.page_size},
            LINK_OPTIONS(&settings.link),
            {0},
        },
};

struct export {
    struct link link;
    struct http_client *google_client;
    struct google_auth *google;
    const char *api_type; /* or NULL */
    int64_t from, to;
    size_t listed, saved, present, unusable, saved_bytes;
};

static void release_export(struct export *export) {
    link_close(&export->link);
    release_google_auth(&export->google);
    release_http_client(&export->google_client);
}

/* ---- Fetching ---- */

static bool open_google(struct export *export, struct error *err) {
    const struct google_auth_options options = {.scope = GOOGLE_SCOPE_READ_PROFILES};
    return (export->google_client = link_new_client(settings.link.ca_file, err)) &&
           (export->google = google_auth_new(export->google_client, &options, err)) &&
           google_auth_wait(export->google, err);
}

static bool get_from_google(struct export *export, const char *path, struct http_reply *reply, struct error *err) {
    const char *token = google_auth_wait(export->google, err);
    if (!token)
        return false;
    const char *quota_project = google_credentials_quota_project(google_auth_credentials(export->google));
    AUTO(buffer_release) struct buffer url = {0};
    AUTO(buffer_release) struct buffer billing = {0};
    buffer_printf(&url, "%s%s", settings.link.endpoint ?: GOOGLE_ENDPOINT, path);
    if (*quota_project)
        buffer_printf(&billing, "x-goog-user-project: %s", quota_project);
    const struct http_request request = {.url = buffer_text(&url),
                                         .headers = HTTP_HEADERS("x-goog-api-format-version: 2", billing.data),
                                         .bearer = token,
                                         .timeout = LINK_TIMEOUT_SECONDS * SECOND,
                                         .reply_limit = LINK_MAX_REPLY_BYTES};
    return http_client_fetch(export->google_client, &request, reply, err);
}

static cJSON *get_page(struct export *export, const char *path, struct error *err) {
    for (unsigned attempt = 1;; attempt++) {
        AUTO(http_reply_release) struct http_reply reply = {0};
        bool is_answered =
            export->google ? get_from_google(export, path, &reply, err) : link_get(&export->link, path, &reply, err);
        if (is_answered && link_check_reply(&reply, err))
            return json_parse(reply.body.data, reply.body.length, err);
        /* A server that never answered is more likely misnamed than busy. */
        bool may_pass = is_answered ? reply.status == 429 || reply.status >= 500 : export->listed > 0;
        if (!may_pass || attempt == ATTEMPTS)
            return NULL;
        log_warning("%s; trying again", err->text);
        sleep(1U << (attempt - 1));
    }
}

/* Google's API has no filters. The collector's spare it from sending what would be thrown away. */
static void write_path(const struct export *export, const char *project, const char *token, struct buffer *path) {
    buffer_append_text(path, "/v2/projects/");
    http_append_escaped(path, project);
    buffer_printf(path, "/profiles?pageSize=%.0f", settings.page_size);
    link_add_parameter(path, "pageToken", token);
    if (export->google)
        return;
    buffer_printf(path, "&from=%" PRId64 "&to=%" PRId64, export->from / MILLISECOND, export->to / MILLISECOND);
    link_add_parameter(path, "namespace", settings.namespace);
    link_add_parameter(path, "service", settings.service);
    link_add_parameter(path, "version", settings.version);
    link_add_parameter(path, "type", export->api_type);
}

/* ---- Saving ---- */

static const char *deployment_label(const cJSON *profile, const char *name) {
    return json_text(json_at(profile, "deployment", "labels"), name, "");
}

static const char *service_of(const cJSON *profile) {
    return json_text(json_get(profile, "deployment"), "target", "");
}

static bool passes(const char *wanted, const char *value) {
    return !wanted || strcmp(wanted, value) == 0;
}

static bool is_wanted(const struct export *export, const cJSON *profile) {
    return passes(settings.namespace, deployment_label(profile, LABEL_NAMESPACE)) &&
           passes(settings.service, service_of(profile)) &&
           passes(settings.version, deployment_label(profile, LABEL_VERSION)) &&
           passes(export->api_type, json_text(profile, "profileType", ""));
}

/* The server's text becomes one harmless part of a path. */
static void append_name(struct buffer *path, const char *before, const char *name) {
    static const char safe[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.+-_";
    buffer_append_text(path, before);
    buffer_append_text(path, *name ? "" : "_");
    for (size_t i = 0; name[i] && i < MAX_NAME_BYTES; i++)
        buffer_append(path, strchr(safe, name[i]) && (i || name[i] != '.') ? &name[i] : "_", 1);
}

/* Makes the profile's folder, and leaves `path` at its file's name without the ending. */
static bool make_path(const cJSON *profile, int64_t start, struct buffer *path, struct error *err) {
    const char *type_name = json_text(profile, "profileType", "");
    enum profile_type type;
    buffer_append_text(path, settings.out);
    append_name(path, "/", deployment_label(profile, LABEL_NAMESPACE));
    append_name(path, "/", service_of(profile));
    append_name(path, "/", deployment_label(profile, LABEL_VERSION));
    append_name(path, "/", profile_type_find(type_name, &type) ? profile_type_name(type) : type_name);
    if (!path->failed && !file_make_folders(path->data, 0777, err))
        return false;
    char stamp[32];
    struct tm parts;
    strftime(stamp, sizeof stamp, "/%Y%m%dT%H%M%SZ-", gmtime_r(&(time_t){start / SECOND}, &parts));
    append_name(path, stamp, basename(json_text(profile, "name", "")));
    return !path->failed || error_no_memory(err);
}

static bool save(struct export *export, cJSON *profile, struct error *err) {
    int64_t start;
    bool has_time = times_parse(json_text(profile, "startTime", ""), &start);
    if (!is_wanted(export, profile) || (has_time && (start < export->from || start >= export->to)))
        return true;
    const char *encoded = json_text(profile, "profileBytes", "");
    AUTO(buffer_release) struct buffer bytes = {0};
    if (!has_time || !*encoded || !base64_decode(&bytes, encoded, strlen(encoded))) {
        log_warning("%s was listed without a usable time or bytes", json_text(profile, "name", "a profile"));
        export->unusable++;
        return true;
    }
    AUTO(buffer_release) struct buffer stem = {0};
    AUTO(buffer_release) struct buffer labels_path = {0};
    AUTO(buffer_release) struct buffer labels = {0};
    if (!make_path(profile, start, &stem, err))
        return false;
    cJSON_DeleteItemFromObjectCaseSensitive(profile, "profileBytes");
    if (!buffer_printf(&labels_path, "%s.json", stem.data) || !buffer_append_text(&stem, ".pb.gz") ||
        !json_append(&labels, profile) || !buffer_append_text(&labels, "\n"))
        return error_no_memory(err);
    if (access(stem.data, F_OK) == 0) {
        export->present++;
        return true;
    }
    /* The profile last, since it is what marks the pair as saved. */
    if (!file_replace(labels_path.data, labels.data, labels.length, 0644, err) ||
        !file_replace(stem.data, bytes.data, bytes.length, 0644, err))
        return false;
    export->saved++;
    export->saved_bytes += bytes.length;
    return true;
}

static bool save_pages(struct export *export, const char *project, struct error *err) {
    AUTO(buffer_release) struct buffer token = {0};
    do {
        AUTO(buffer_release) struct buffer path = {0};
        write_path(export, project, token.data, &path);
        AUTO(release_json) cJSON *page = get_page(export, buffer_text(&path), err);
        if (!page)
            return false;
        cJSON *profile;
        cJSON_ArrayForEach (profile, json_get(page, "profiles")) {
            export->listed++;
            if (!save(export, profile, err))
                return false;
        }
        export->unusable += (size_t)json_number(page, "skippedProfiles", 0);
        const char *next = json_text(page, "nextPageToken", "");
        if (*next && strcmp(next, buffer_text(&token)) == 0)
            return error_set(err, EIO, "the server gives the same page again and again");
        buffer_clear(&token);
        if (!buffer_append_text(&token, next))
            return error_no_memory(err);
        if (token.length)
            log_info("%zu listed, %zu saved so far", export->listed, export->saved);
    } while (token.length);
    return true;
}

static const char *project_of(const struct export *export, bool is_google) {
    if (settings.project)
        return settings.project;
    if (is_google)
        return google_credentials_project(google_auth_credentials(export->google));
    return backend_facts_find("collector")->default_project;
}

static bool run_export(struct export *export, bool is_google, struct error *err) {
    if (!(is_google ? open_google(export, err) : link_open(&export->link, err)))
        return false;
    char project[128];
    snprintf(project, sizeof project, "%s", project_of(export, is_google));
    if (!*project)
        return error_set(err, EINVAL, "the credentials name no project: give --project");
    return file_make_folders(settings.out, 0777, err) && save_pages(export, project, err);
}

int command_export(int argc, char **argv) {
    snprintf(type_help, sizeof type_help, "Only this type: %s", profile_types_phrase(" or ").text);
    options_parse(&usage, argc, argv);
    bool is_google = strcmp(settings.backend, "google") == 0;
    enum profile_type type = PROFILE_CPU;
    if (!settings.out || !*settings.out)
        options_refuse(&usage, "--out is required");
    if (!is_google && strcmp(settings.backend, "collector") != 0)
        options_refuse(&usage, "--backend must be collector or google");
    if (is_google && settings.namespace)
        options_refuse(&usage, "profiles at Google have no namespace");
    if (settings.type && !profile_type_find(settings.type, &type))
        options_refuse(&usage, "\"%s\" is not a profile type", settings.type);
    if (settings.page_size < 1 || settings.page_size > MAX_PAGE_SIZE)
        options_refuse(&usage, "--page-size must be from 1 to %d", MAX_PAGE_SIZE);

    AUTO(release_export)
    struct export export = {.link.options = &settings.link,
                            .api_type = settings.type ? profile_type_api_name(type) : NULL,
                            .from = times_option(&usage, "since", settings.since, 0),
                            .to = times_option(&usage, "until", settings.until, INT64_MAX)};
    if (settings.since && export.from >= export.to)
        options_refuse(&usage, "--since %s must be earlier than --until %s", settings.since, settings.until);
    struct error err;
    bool is_complete = run_export(&export, is_google, &err);
    if (!is_complete)
        log_error("%s", err.text);
    if (is_complete || export.saved)
        printf("Saved %zu profiles (%.1f MiB) in %s; %zu were there already.\n", export.saved,
               (double)export.saved_bytes / (1024 * 1024), settings.out, export.present);
    if (export.unusable)
        log_warning("the server could not supply %zu profiles", export.unusable);
    return !is_complete ? EXIT_BAD_INPUT : export.unusable ? EXIT_FINDING : EXIT_FINE;
}
