#include "cli/run_settings.h"

#include <errno.h>
#include <string.h>

#include "common/file.h"
#include "common/json.h"
#include "common/options.h"
#include "contract/profile_types.h"

enum { CA_MAX_BYTES = 64 * 1024 };

/* Leaves `types` alone if the user named none. */
static bool read_types(const struct run_request *request, unsigned *types, struct error *err) {
    if (!request->types)
        return true;
    struct profile_type_list list = profile_types_parse(request->types);
    const char *choices = profile_types_phrase(", ", ", ");
    if (list.unknown)
        return error_set(err, EINVAL, "\"%.*s\" is not a profile type; choose from %s", (int)list.unknown_length,
                         list.unknown, choices);
    *types = list.types;
    return list.types || error_set(err, EINVAL, "no profile type is named; choose from %s", choices);
}

int run_request_parse(int argc, char **argv, struct run_request *request) {
    const struct option_spec options[] = {
        {"out", "DIR", "Write DIR/TYPE.pb.gz, covering the command's whole life", 'o', .text = &request->out},
        {"types", "LIST", "Of cpu,wall,heap,alloc,contention,threads (default: all)", .text = &request->types},
        {"pprof-port", "PORT", "Collect from a Go program's net/http/pprof port", .number = &request->pprof_port},
        {"backend", "KIND", "Upload to google, collector or pyroscope, as a pod does", .text = &request->backend},
        {"endpoint", "URL", "The back end's address", .text = &request->endpoint},
        {"project", "NAME", "The project (default: discovered, or podprof)", .text = &request->project},
        {"zone", "NAME", "The zone label", .text = &request->zone},
        {"service", "NAME", "The service's name", .text = &request->service},
        {"service-version", "VERSION", "The service's version", .text = &request->version},
        {"ca", "FILE", "Trust these certificates for the back end", .text = &request->ca_file},
        {"token-file", "FILE", "A bearer token for the back end", .text = &request->token_file},
        {"schedule", "KIND", "server or local (default: the back end's)", .text = &request->schedule},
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
    unsigned types;
    struct error err;
    if (first == argc)
        options_refuse(&usage, "name a command to run, after --");
    if (!request->out == !request->backend)
        options_refuse(&usage, "give either --out or --backend");
    if (request->backend && strcmp(request->backend, "google") != 0 && strcmp(request->backend, "collector") != 0 &&
        strcmp(request->backend, "pyroscope") != 0)
        options_refuse(&usage, "--backend is google, collector or pyroscope, not \"%s\"", request->backend);
    if (request->backend && (!request->service || !request->version))
        options_refuse(&usage, "--backend needs --service and --service-version");
    if (!read_types(request, &types, &err))
        options_refuse(&usage, "--types: %s", err.text);
    if (request->pprof_port > 65535 || request->pprof_port != (unsigned)request->pprof_port)
        options_refuse(&usage, "--pprof-port needs a port, from 1 to 65535");
    return first;
}

static void add_text(cJSON *object, const char *key, const char *value) {
    if (value)
        cJSON_AddStringToObject(object, key, value);
}

static void add_number(cJSON *object, const char *key, double value) {
    if (value > 0)
        cJSON_AddNumberToObject(object, key, value);
}

static bool add_container(const struct run_request *request, bool launched, cJSON *containers, struct error *err) {
    cJSON *container = cJSON_CreateObject();
    cJSON_AddItemToArray(containers, container);
    add_text(container, "name", RUN_CONTAINER);
    add_text(container, "service", request->service ? request->service : "local");
    add_text(container, "version", request->version ? request->version : "unversioned");
    add_text(container, "runtime", launched ? "go" : "auto");
    add_number(container, "pprofPort", request->pprof_port);
    unsigned types = launched ? PROFILE_BIT(PROFILE_CPU) : PROFILE_ALL_TYPES;
    if (!read_types(request, &types, err))
        return false;
    cJSON *names = cJSON_AddArrayToObject(container, "types");
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        if (types & PROFILE_BIT(type))
            cJSON_AddItemToArray(names, cJSON_CreateString(profile_type_name(type)));
    return true;
}

static bool add_backend(const struct run_request *request, cJSON *backend, struct error *err) {
    AUTO(buffer_release) struct buffer ca = {0};
    if (request->ca_file && !file_read(request->ca_file, CA_MAX_BYTES, &ca, err))
        return false;
    if (request->out && !file_make_folders(request->out, 0777, err))
        return false;
    if (request->out && access(request->out, W_OK) != 0)
        return error_errno(err, "write in %s", request->out);
    add_text(backend, "kind", request->out ? "files" : request->backend);
    add_text(backend, "folder", request->out);
    add_text(backend, "endpoint", request->endpoint);
    add_text(backend, "project", request->project);
    add_text(backend, "zone", request->zone);
    add_text(backend, "ca", ca.data);
    add_text(backend, "tokenFile", request->token_file);
    return true;
}

bool run_remove_old_profiles(const struct run_request *request, struct error *err) {
    if (!request->out || (request->schedule && strcmp(request->schedule, "whole-run") != 0))
        return true;
    unsigned types = PROFILE_ALL_TYPES;
    if (!read_types(request, &types, err))
        return false;
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++) {
        AUTO(buffer_release) struct buffer path = {0};
        if (!buffer_printf(&path, "%s/%s.pb.gz", request->out, profile_type_name(type)))
            return error_no_memory(err);
        if (types & PROFILE_BIT(type) && unlink(path.data) != 0 && errno != ENOENT)
            return error_errno(err, "replace %s", path.data);
    }
    return true;
}

bool run_settings_write(const struct run_request *request, const char *volume, bool launched, struct buffer *out,
                        struct error *err) {
    AUTO(release_json) cJSON *settings = cJSON_CreateObject();
    add_text(settings, "volume", volume);
    cJSON_AddTrueToObject(settings, "plainLog");
    cJSON *schedule = cJSON_AddObjectToObject(settings, "schedule");
    add_text(schedule, "kind", request->out && !request->schedule ? "whole-run" : request->schedule);
    add_number(schedule, "intervalSeconds", request->interval);
    add_number(schedule, "windowSeconds", request->window);
    return add_container(request, launched, cJSON_AddArrayToObject(settings, "containers"), err) &&
           add_backend(request, cJSON_AddObjectToObject(settings, "backend"), err) &&
           (json_append(out, settings) || error_no_memory(err));
}
