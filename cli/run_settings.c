#include "cli/run_settings.h"

#include <errno.h>
#include <string.h>

#include "common/file.h"
#include "common/json.h"
#include "common/options.h"
#include "contract/backends.h"
#include "contract/profile_types.h"
#include "contract/schedules.h"
#include "contract/sidecar_settings.h"

enum { CA_MAX_BYTES = 64 * 1024, HELP_SIZE = sizeof(struct phrase) + 64 };

/* ---- The options ---- */

/* Leaves `types` alone if the user named none. */
static bool read_types(const struct run_request *request, unsigned *types, struct error *err) {
    if (!request->types)
        return true;
    struct profile_type_list list = profile_types_parse(request->types);
    const struct phrase choices = profile_types_phrase(", ");
    if (list.unknown)
        return error_set(err, EINVAL, "\"%.*s\" is not a profile type; choose from %s", (int)list.unknown_length,
                         list.unknown, choices.text);
    *types = list.types;
    return list.types || error_set(err, EINVAL, "no profile type is named; choose from %s", choices.text);
}

static const char *offered_backend_at(size_t index) {
    const struct backend_facts *backend = backend_facts_at(index);
    if (!backend)
        return NULL;
    return backend->needs_folder ? "" : backend->name;
}

static const char *repeating_schedule_at(size_t index) {
    if (index >= SCHEDULE_KIND_COUNT)
        return NULL;
    return schedule_kinds[index].repeats ? schedule_kinds[index].name : "";
}

static bool is_offered(const char *name) {
    const struct backend_facts *backend = backend_facts_find(name);
    return backend && !backend->needs_folder;
}

/* The sidecar judges the rest, when it reads its settings. */
static void refuse_mistakes(const struct usage *usage, const struct run_request *request) {
    if (!request->out == !request->backend)
        options_refuse(usage, "give either --out or --backend");
    if (request->backend && !is_offered(request->backend))
        options_refuse(usage, "--backend is %s, not \"%s\"", phrase_of(offered_backend_at, " or ").text,
                       request->backend);
    if (request->backend && (!request->service || !request->version))
        options_refuse(usage, "--backend needs --service and --service-version");
    unsigned types;
    struct error err;
    if (!read_types(request, &types, &err))
        options_refuse(usage, "--types: %s", err.text);
    double last_port = sidecar_settings[SETTING_CONTAINER_PPROF_PORT].most;
    if (request->pprof_port > last_port || request->pprof_port != (unsigned)request->pprof_port)
        options_refuse(usage, "--pprof-port needs a port, from 1 to %g", last_port);
}

int run_request_parse(int argc, char **argv, struct run_request *request) {
    char types_help[HELP_SIZE], backend_help[HELP_SIZE], project_help[HELP_SIZE], schedule_help[HELP_SIZE];
    snprintf(types_help, HELP_SIZE, "Any of %s (default: all)", profile_types_phrase(", ").text);
    snprintf(backend_help, HELP_SIZE, "Upload to %s, as a pod does", phrase_of(offered_backend_at, " or ").text);
    snprintf(project_help, HELP_SIZE, "The project (default: discovered, or %s)",
             backend_facts_find(BACKEND_DEFAULT)->default_project);
    snprintf(schedule_help, HELP_SIZE, "%s (default: the back end's)", phrase_of(repeating_schedule_at, " or ").text);
    const struct option_spec options[] = {
        {"out", "DIR", "Write DIR/TYPE.pb.gz, covering the command's whole life", 'o', .text = &request->out},
        {"types", "LIST", types_help, .text = &request->types},
        {"pprof-port", "PORT", "Collect from a Go program's net/http/pprof port", .number = &request->pprof_port},
        {"backend", "KIND", backend_help, .text = &request->backend},
        {"endpoint", "URL", "The back end's address", .text = &request->endpoint},
        {"project", "NAME", project_help, .text = &request->project},
        {"zone", "NAME", "The zone label", .text = &request->zone},
        {"service", "NAME", "The service's name", .text = &request->service},
        {"service-version", "VERSION", "The service's version", .text = &request->version},
        {"ca", "FILE", "Trust these certificates for the back end", .text = &request->ca_file},
        {"token-file", "FILE", "A bearer token for the back end", .text = &request->token_file},
        {"schedule", "KIND", schedule_help, .text = &request->schedule},
        {"interval", "SECONDS", "Between local windows", .number = &request->interval},
        {"window", "SECONDS", "The length of a local window", .number = &request->window},
        {0},
    };
    const struct usage usage = {.command = "podprof run",
                                .synopsis = "(--out DIR | --backend KIND --service NAME --service-version VERSION) "
                                            "[options] -- COMMAND...",
                                .summary = "Profiles a command, with its own input, output and exit status.",
                                .options = options,
                                .takes_operands = true,
                                .stops_at_operand = true};
    int first = options_parse(&usage, argc, argv);
    if (first == argc)
        options_refuse(&usage, "name a command to run, after --");
    refuse_mistakes(&usage, request);
    return first;
}

/* ---- The sidecar's settings ---- */

static void add_text(cJSON *object, enum setting_id id, const char *value) {
    if (value)
        cJSON_AddStringToObject(object, setting_key(id), value);
}

static void add_number(cJSON *object, enum setting_id id, double value) {
    if (value > 0)
        cJSON_AddNumberToObject(object, setting_key(id), value);
}

/* NULL leaves the choice to the back end. */
static const char *schedule_of(const struct run_request *request) {
    if (request->out && !request->schedule)
        return schedule_kinds[SCHEDULE_WHOLE_RUN].name;
    return request->schedule;
}

static void add_schedule(const struct run_request *request, cJSON *settings) {
    cJSON *schedule = cJSON_AddObjectToObject(settings, setting_key(SETTING_SCHEDULE));
    add_text(schedule, SETTING_SCHEDULE_KIND, schedule_of(request));
    add_number(schedule, SETTING_SCHEDULE_INTERVAL, request->interval);
    add_number(schedule, SETTING_SCHEDULE_WINDOW, request->window);
}

static bool add_container(const struct run_request *request, cJSON *settings, struct error *err) {
    cJSON *container = cJSON_CreateObject();
    cJSON_AddItemToArray(cJSON_AddArrayToObject(settings, setting_key(SETTING_CONTAINERS)), container);
    add_text(container, SETTING_CONTAINER_NAME, RUN_CONTAINER);
    add_text(container, SETTING_CONTAINER_SERVICE, request->service ?: "local");
    add_text(container, SETTING_CONTAINER_VERSION, request->version ?: "unversioned");
    add_text(container, SETTING_CONTAINER_RUNTIME, SETTING_RUNTIME_PRELOADED);
    add_number(container, SETTING_CONTAINER_PPROF_PORT, request->pprof_port);
    unsigned types = PROFILE_ALL_TYPES;
    if (!read_types(request, &types, err))
        return false;
    cJSON *names = cJSON_AddArrayToObject(container, setting_key(SETTING_CONTAINER_TYPES));
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        if (types & PROFILE_BIT(type))
            cJSON_AddItemToArray(names, cJSON_CreateString(profile_type_name(type)));
    return true;
}

static bool add_backend(const struct run_request *request, cJSON *settings, struct error *err) {
    AUTO(buffer_release) struct buffer ca = {0};
    if (request->ca_file && !file_read(request->ca_file, CA_MAX_BYTES, &ca, err))
        return false;
    cJSON *backend = cJSON_AddObjectToObject(settings, setting_key(SETTING_BACKEND));
    add_text(backend, SETTING_BACKEND_KIND, request->out ? BACKEND_FOR_FOLDERS : request->backend);
    add_text(backend, SETTING_BACKEND_FOLDER, request->out);
    add_text(backend, SETTING_BACKEND_ENDPOINT, request->endpoint);
    add_text(backend, SETTING_BACKEND_PROJECT, request->project);
    add_text(backend, SETTING_BACKEND_ZONE, request->zone);
    add_text(backend, SETTING_BACKEND_CA, ca.data);
    add_text(backend, SETTING_BACKEND_TOKEN_FILE, request->token_file);
    return true;
}

static bool prepare_folder(const char *folder, struct error *err) {
    if (!file_make_folders(folder, 0777, err))
        return false;
    return access(folder, W_OK) == 0 || error_errno(err, "write in %s", folder);
}

bool run_settings_write(const struct run_request *request, const char *volume, struct buffer *out, struct error *err) {
    AUTO(release_json) cJSON *settings = cJSON_CreateObject();
    add_text(settings, SETTING_VOLUME, volume);
    cJSON_AddTrueToObject(settings, setting_key(SETTING_FOR_PODPROF_RUN));
    add_number(settings, SETTING_RUN_PID, getpid());
    add_schedule(request, settings);
    if (!add_container(request, settings, err) || !add_backend(request, settings, err))
        return false;
    if (request->out && !prepare_folder(request->out, err))
        return false;
    return json_append(out, settings) || error_no_memory(err);
}

unsigned run_request_whole_run_types(const struct run_request *request) {
    unsigned types = PROFILE_ALL_TYPES;
    bool is_whole_run = request->out && strcmp(schedule_of(request), schedule_kinds[SCHEDULE_WHOLE_RUN].name) == 0;
    return is_whole_run && read_types(request, &types, &(struct error){0}) ? types : 0;
}
