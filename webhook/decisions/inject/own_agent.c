#include "webhook/decisions/inject/own_agent.h"

#include <ctype.h>

#include "common/yaml/yaml.h"
#include "contract/pod.h"
#include "webhook/decisions/workload/containers.h"

enum { MAX_REFERENCES = 32, EXPANDED_MAX_BYTES = 4096 };

/* Stands for a value that admission cannot see. */
#define HIDDEN "\x01"

struct expansion {
    const struct subject *subject;
    const cJSON *container;
    int references_left;
};

static void expand(struct expansion *expansion, struct span text, const cJSON *before, struct buffer *out);

static void append_field(const struct subject *subject, const char *path, struct span reference, struct buffer *out) {
    char key[320];
    const char *value = NULL;
    if (sscanf(path, "metadata.labels['%319[^']']", key) == 1)
        value = subject_label(subject, key);
    else if (sscanf(path, "metadata.annotations['%319[^']']", key) == 1)
        value = subject_annotation(subject, key);
    else if (text_is(path, "metadata.namespace"))
        value = subject->namespace;
    else if (text_is(path, "spec.serviceAccountName"))
        value = json_text(subject->spec, "serviceAccountName", "default");
    if (value)
        buffer_append(out, value, strnlen(value, EXPANDED_MAX_BYTES));
    else
        buffer_append(out, reference.at, reference.length);
}

static void append_entry(struct expansion *expansion, const cJSON *entry, struct span reference, struct buffer *out) {
    const char *field = json_text(json_at(entry, "valueFrom", "fieldRef"), "fieldPath", NULL);
    if (field)
        append_field(expansion->subject, field, reference, out);
    else if (has_value_from(entry))
        buffer_append_text(out, HIDDEN);
    else
        expand(expansion, span_of(yaml_scalar_text(json_get(entry, "value")) ?: ""), entry, out);
}

/* $(NAME) sees only earlier entries. ${NAME} and $NAME are a shell's, which also sees the image's variables. */
static void append_reference(struct expansion *expansion, struct span reference, const cJSON *before,
                             struct buffer *out) {
    bool is_bracketed = strchr("({", reference.at[1]), is_shell = reference.at[1] != '(';
    struct span name = {reference.at + 1 + is_bracketed, reference.length - 1 - is_bracketed};
    if (is_bracketed && name.length)
        name.length--;
    const cJSON *env = json_get(expansion->container, "env"), *found = NULL;
    for (const cJSON *entry = env ? env->child : NULL; entry && entry != before; entry = entry->next) {
        const char *candidate = json_text(entry, "name", "");
        if (strlen(candidate) == name.length && strncmp(candidate, name.at, name.length) == 0)
            found = entry;
    }
    bool is_expanded = !is_shell || !before; /* no shell reads the values in env */
    bool may_come_from_elsewhere = is_expanded && (is_shell || json_get(expansion->container, "envFrom"));
    if (found && is_expanded)
        append_entry(expansion, found, reference, out);
    else if (may_come_from_elsewhere && words_find(WORDS("HOSTNAME", "POD_NAME", "RANDOM"), name) < 0)
        buffer_append_text(out, HIDDEN);
    else
        buffer_append(out, reference.at, reference.length);
}

/* `before` is the entry of env that holds the text, or NULL for an argument. */
static void expand(struct expansion *expansion, struct span text, const cJSON *before, struct buffer *out) {
    for (const char *at = text.at, *end = at + text.length; at < end && out->length < EXPANDED_MAX_BYTES;) {
        bool is_escaped_dollar = at[0] == '$' && at[1] == '$';
        size_t length = 0;
        if (*at == '$' && !is_escaped_dollar && expansion->references_left > 0) {
            expansion->references_left--;
            length = per_pod_match_variable(at);
        }
        if (length > 1 && at + length <= end) {
            append_reference(expansion, (struct span){at, length}, before, out);
            at += length;
        } else {
            buffer_append(out, at, 1);
            at += is_escaped_dollar ? 2 : 1;
        }
    }
}

/* The value of `key` in "driver?key=value&...", still encoded. */
static struct span labkit_parameter(const char *setting, const char *key) {
    for (const char *at = strchr(setting, '?'); at; at = strchr(at + 1, '&'))
        if (text_starts_with(at + 1, key) && at[1 + strlen(key)] == '=')
            return (struct span){at + 2 + strlen(key), strcspn(at + 2 + strlen(key), "&")};
    return (struct span){0};
}

static void append_decoded(struct buffer *out, struct span text) {
    for (size_t i = 0; i < text.length; i++) {
        char byte = text.at[i];
        if (byte == '%' && i + 2 < text.length && isxdigit((unsigned char)text.at[i + 1]) &&
            isxdigit((unsigned char)text.at[i + 2])) {
            byte = (char)strtol((char[]){text.at[i + 1], text.at[i + 2], '\0'}, NULL, 16);
            byte = (unsigned char)byte < ' ' ? ' ' : byte;
            i += 2;
        }
        buffer_append(out, &byte, 1);
    }
}

static bool find_labkit(struct expansion *expansion, struct own_agent *out) {
    const cJSON *entry = find_variable(expansion->container, LABKIT_VARIABLE, NULL);
    if (!entry)
        return false;
    AUTO(buffer_release) struct buffer setting = {0};
    append_entry(expansion, entry, span_of(HIDDEN), &setting);
    if (!setting.length)
        return false;
    out->origin = LABKIT_VARIABLE;
    out->line = yaml_line(json_get(entry, "value") ?: entry);
    append_decoded(&out->service, labkit_parameter(setting.data, "service"));
    append_decoded(&out->version, labkit_parameter(setting.data, "service_version"));
    out->is_hidden = !out->version.length && strstr(setting.data, HIDDEN);
    return true;
}

static void read_flag(struct expansion *expansion, const char *text, const char *flag, const cJSON *entry,
                      struct buffer *out) {
    const char *value = strstr(text, flag);
    if (!value)
        return;
    value += strlen(flag);
    value += strspn(value, "\"'");
    buffer_clear(out);
    expand(expansion, (struct span){value, strcspn(value, ", \t\r\n\"';")}, entry, out);
}

static void read_flags(struct expansion *expansion, const cJSON *value, const cJSON *entry, struct own_agent *out) {
    const char *text = cJSON_GetStringValue(value);
    if (!text || !own_agent_is_named_in(text))
        return;
    if (!out->origin || strstr(text, "-cprof_service_version="))
        out->line = yaml_line(value);
    out->origin = "-cprof_service_version";
    read_flag(expansion, text, "-cprof_service=", entry, &out->service);
    read_flag(expansion, text, "-cprof_service_version=", entry, &out->version);
}

bool own_agent_find(const struct subject *subject, const cJSON *container, struct own_agent *out) {
    struct expansion expansion = {subject, container, MAX_REFERENCES};
    if (!find_labkit(&expansion, out)) {
        const cJSON *env = json_get(container, "env"), *item;
        cJSON_ArrayForEach (item, env)
            read_flags(&expansion, json_get(item, "value"), item, out);
        for (const char *const *key = WORDS("command", "args"); *key; key++) {
            const cJSON *words = json_get(container, *key);
            cJSON_ArrayForEach (item, words)
                read_flags(&expansion, item, NULL, out);
        }
    }
    if (strstr(buffer_text(&out->service), HIDDEN))
        buffer_clear(&out->service);
    if (strstr(buffer_text(&out->version), HIDDEN)) {
        /* What can be seen of it may already show that it differs for each pod. */
        out->is_hidden = !strchr(out->version.data, '$');
        for (char *at = out->version.data; (at = strchr(at, *HIDDEN));)
            *at = '?';
    }
    return out->origin;
}

void own_agent_release(struct own_agent *agent) {
    buffer_release(&agent->service);
    buffer_release(&agent->version);
}

bool own_agent_is_named_in(const char *text) {
    return strstr(text, "-cprof_") || strstr(text, "profiler_java_agent.so");
}
