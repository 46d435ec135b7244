/* SARIF 2.1.0, for code scanning: a result for each finding, at the line of the value at fault. */
#include <ctype.h>

#include "cli/check/report.h"
#include "cli/manifest_input.h"

#define SARIF_SCHEMA "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"

struct rule {
    const char *summary, *help;
};

static const struct rule finding_rules[FINDING_COUNT] = {
    [FINDING_PER_POD] = {"The version differs for each pod", "Take the pod's name, address or start time out of it."},
    [FINDING_MUTABLE] = {"The version names no one build", "Tag each build, or set podprof.dev/version."},
    [FINDING_MALFORMED] = {"The version is malformed", "Use at most 128 letters, digits and . _ + -"},
    [FINDING_NOT_ALLOWED] = {"The policy does not allow the version", "Use one that passes its allow and pattern."},
    [FINDING_NO_VERSION] = {"Nothing gives a version", "Set one of the sources in the policy's versionFrom."},
    [FINDING_OVER_BUDGET] = {"The service or version is over budget", "Use one version for each build."},
    [FINDING_SERVICE] = {"The service name is not usable", "Set podprof.dev/service to one fixed, valid name."},
    [FINDING_PER_RUN] = {"The service name differs for each run", "Set podprof.dev/service."},
};

static const struct {
    const char *topic;
    struct rule rule;
} other_rules[] = {
    {TOPIC_EXCEPTION_ENDS, {"An exception to the policy is about to end", "Mend the workload, or have it extended."}},
    {TOPIC_RULE, {"Why the policy's rule applies", "Mend the finding on the same line."}},
    {TOPIC_SHARED_SERVICE, {"Unlike workloads share a service", "Give each its own podprof.dev/service."}},
    {TOPIC_ANNOTATION, {"An annotation is ignored or not valid", "Correct it as the message says."}},
    {TOPIC_ENV_FROM, {"envFrom may set LD_PRELOAD", "If it does, set podprof.dev/preload: file."}},
    {TOPIC_SETUP, {"Something bears on how it is profiled", "The message names the cause."}},
    {TOPIC_NOT_PROFILED, {"It is opted in, but cannot be profiled", "The message names the cause and the cure."}},
    {TOPIC_NOT_JUDGED, {"The pod template is in an unknown kind", "The webhook judges its pods when they are made."}},
};

static void write_message(struct json_writer *json, const char *key, const char *text) {
    json_begin_object(json, key);
    json_write_text(json, "text", text);
    json_end_object(json);
}

/* A relative path stays one, since that is how code scanning finds a file in the repository. */
static void write_uri(struct json_writer *json, const char *path) {
    if (text_is(path, STANDARD_INPUT_NAME))
        path = "stdin";
    while (text_starts_with(path, "./"))
        path += 1 + strspn(path + 1, "/");
    json_begin_string(json, "uri");
    buffer_append_text(json->out, *path == '/' ? "file://" : "");
    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        if (isalnum(*at) || strchr("/-._~", *at))
            buffer_append(json->out, at, 1);
        else
            buffer_printf(json->out, "%%%02X", *at);
    json_end_string(json);
}

static void write_location(struct json_writer *json, const char *file, int line) {
    json_begin_array(json, "locations");
    json_begin_object(json, NULL);
    json_begin_object(json, "physicalLocation");
    json_begin_object(json, "artifactLocation");
    write_uri(json, file);
    json_end_object(json);
    json_begin_object(json, "region");
    json_write_integer(json, "startLine", line);
    json_end_object(json);
    json_end_object(json);
    json_end_object(json);
    json_end_array(json);
}

/* In a message, [text](target) would be a link and {0} a placeholder. */
static void write_result_message(struct json_writer *json, const struct verdict *verdict, const struct reason *reason) {
    AUTO(buffer_release) struct buffer plain = {0};
    AUTO(buffer_release) struct buffer escaped = {0};
    buffer_printf(&plain, "%s %s/%s", verdict->kind, verdict->namespace, verdict->name);
    if (!reason->is_about_pod && *verdict->container)
        buffer_printf(&plain, ", container %s", verdict->container);
    buffer_printf(&plain, ": %s", reason->text);
    for (const char *at = buffer_text(&plain); *at; at++) {
        if (strchr("[]{}", *at))
            buffer_append(&escaped, strchr("[]", *at) ? "\\" : at, 1);
        buffer_append(&escaped, at, 1);
    }
    json->out->failed |= plain.failed || escaped.failed;
    write_message(json, "message", buffer_text(&escaped));
}

static void add(struct report *report, const struct verdict *verdict) {
    for (const struct reason *reason = verdict->reasons; reason < verdict->reasons + verdict->reason_count; reason++) {
        if (!reason->topic || (reason->is_about_pod && !verdict->is_first))
            continue;
        struct json_writer json = {.out = &report->body, .needs_comma = report->body.length > 0};
        json_begin_object(&json, NULL);
        json_write_text(&json, "ruleId", reason->topic);
        json_write_text(&json, "level", level_names[reason->level]);
        write_result_message(&json, verdict, reason);
        write_location(&json, verdict->file, reason->line);
        json_end_object(&json);
    }
}

static void write_rule(struct json_writer *json, const char *id, const struct rule *rule) {
    json_begin_object(json, NULL);
    json_write_text(json, "id", id);
    write_message(json, "shortDescription", rule->summary);
    write_message(json, "fullDescription", rule->summary);
    write_message(json, "help", rule->help);
    json_end_object(json);
}

static void write_tool(struct json_writer *json) {
    json_begin_object(json, "tool");
    json_begin_object(json, "driver");
    json_write_text(json, "name", "podprof");
    json_write_text(json, "version", PODPROF_VERSION);
    json_begin_array(json, "rules");
    for (int finding = 0; finding < FINDING_COUNT; finding++)
        write_rule(json, finding_names[finding], &finding_rules[finding]);
    for (size_t i = 0; i < COUNT_OF(other_rules); i++)
        write_rule(json, other_rules[i].topic, &other_rules[i].rule);
    json_end_array(json);
    json_end_object(json);
    json_end_object(json);
}

static void finish(const struct report *report, struct buffer *out) {
    struct json_writer json = {.out = out};
    json_begin_object(&json, NULL);
    json_write_text(&json, "$schema", SARIF_SCHEMA);
    json_write_text(&json, "version", "2.1.0");
    json_begin_array(&json, "runs");
    json_begin_object(&json, NULL);
    write_tool(&json);
    json_begin_array(&json, "results");
    buffer_append_text(out, buffer_text(&report->body));
    json_end_array(&json);
    json_end_object(&json);
    json_end_array(&json);
    json_end_object(&json);
    buffer_append_text(out, "\n");
}

const struct report_format sarif_report = {"sarif", add, finish};
