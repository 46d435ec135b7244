/* podprof audit: reads a cluster through kubectl, and prints what needs attention. */
#include <errno.h>

#include "cli/columns.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/workloads.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/log.h"
#include "common/yaml/yaml.h"
#include "webhook/decisions/offline/audit.h"

/* What the cluster's own podprof is set to. A member is NULL if it could not be read. */
struct installation {
    cJSON *webhooks, *deployment, *config;
    struct policy *policy;
    struct settings *settings;
    const char *image;
};

static void release_installation(struct installation *installation) {
    policy_free(installation->policy);
    settings_free(installation->settings);
    cJSON_Delete(installation->webhooks);
    cJSON_Delete(installation->deployment);
    cJSON_Delete(installation->config);
}

static const cJSON *first_webhook(const struct installation *installation) {
    return cJSON_GetArrayItem(json_get(installation->webhooks, "webhooks"), 0);
}

/* Resolves a word that is just $(NAME), as the chart writes it. */
static const char *expand_variable(const cJSON *container, const char *word) {
    char name[128];
    return sscanf(word, "$(%127[^)])", name) == 1
               ? json_text(named_item(json_get(container, "env"), name, NULL), "value", NULL)
               : word;
}

static const char *image_flag(const cJSON *deployment) {
    const cJSON *container = cJSON_GetArrayItem(json_at(deployment, "spec", "template", "spec", "containers"), 0),
                *word;
    for (const char *const *key = WORDS("command", "args"); *key; key++) {
        const cJSON *words = json_get(container, *key);
        cJSON_ArrayForEach (word, words) {
            const char *text = cJSON_GetStringValue(word) ?: "";
            if (text_starts_with(text, "--image="))
                return expand_variable(container, text + strlen("--image="));
            if (text_is(text, "--image"))
                return expand_variable(container, cJSON_GetStringValue(word->next) ?: "");
        }
    }
    return NULL;
}

static bool read_policy(struct installation *installation, const char *path, struct error *err) {
    if (path) {
        installation->policy = policy_load(path, file_read, err);
        return installation->policy;
    }
    if (!installation->config)
        log_warning("judging by the default policy, as the cluster's cannot be read; give it with --policy");
    const char *text = json_text(json_get(installation->config, "data"), "policy.yaml", "");
    installation->policy = policy_parse(text, strlen(text), err);
    return installation->policy || error_wrap(err, "the cluster's policy");
}

static bool read_settings(struct installation *installation, struct error *err) {
    const char *text = json_text(json_get(installation->config, "data"), "settings.yaml", "");
    installation->settings = settings_parse(text, strlen(text), DEFAULT_IMAGE, err);
    return installation->settings || error_wrap(err, "the cluster's settings");
}

static bool read_installation(const struct kubectl *kubectl, const char *policy_path, struct installation *out,
                              struct error *err) {
    struct error unreadable = {.text = "its webhook names no Service"};
    out->webhooks = kubectl_json(kubectl, KUBECTL_ARGS("get", "mutatingwebhookconfiguration", "podprof", "-o", "json"),
                                 NULL, &unreadable);
    if (!out->webhooks && unreadable.code != ENOENT && unreadable.code != EACCES) {
        *err = unreadable;
        return false;
    }
    const char *home = json_text(json_at(first_webhook(out), "clientConfig", "service"), "namespace", NULL);
    if (home) {
        out->deployment = kubectl_json(
            kubectl, KUBECTL_ARGS("get", "-n", home, "deployment", "podprof-webhook", "-o", "json"), NULL, &unreadable);
        out->config = kubectl_json(
            kubectl, KUBECTL_ARGS("get", "-n", home, "configmap", "podprof-config", "-o", "json"), NULL, &unreadable);
    }
    out->image = image_flag(out->deployment);
    if (!out->image)
        log_warning("sidecars are not checked for age, as podprof's installation cannot be read: %s", unreadable.text);
    return read_policy(out, policy_path, err) && read_settings(out, err);
}

/* Appends the listed objects to `into`. */
static bool list(const struct kubectl *kubectl, const char *namespace, const char *resources, cJSON *into,
                 struct error *err) {
    const char *const *get = KUBECTL_ARGS("get", resources, "-o", "json", namespace ? "-n" : "-A", namespace);
    AUTO(release_json) cJSON *listing = kubectl_json(kubectl, get, NULL, err);
    workloads_move_items(json_get(listing, "items"), into);
    return listing;
}

static bool examine(const struct kubectl *kubectl, const char *namespace, struct audit *audit, struct error *err) {
    AUTO(release_json) cJSON *namespaces = cJSON_CreateArray(), *items = cJSON_CreateArray();
    if (!namespaces || !items)
        return error_no_memory(err);
    if (!list(kubectl, namespace,
              "deployments,statefulsets,daemonsets,cronjobs,jobs,replicasets,replicationcontrollers,pods", items, err))
        return false;
    struct error optional;
    list(kubectl, namespace, "rollouts.argoproj.io", items, &optional); /* without them, their ReplicaSets stand in */
    if (!list(kubectl, namespace, "namespaces", namespaces, &optional))
        log_warning("namespaces that opt in by label are not seen: %s", optional.text);
    cJSON *item;
    cJSON_ArrayForEach (item, namespaces)
        audit_add_namespace(audit, item);
    AUTO(workloads_release) struct workloads workloads = {0};
    if (!workloads_index(TAKE(items), &workloads, err))
        return false;
    cJSON_ArrayForEach (item, workloads.items)
        audit_add_object(audit, item, workloads_top(&workloads, item));
    return audit_finish(audit, err);
}

static void append_tables(const struct audit *audit, struct buffer *out) {
    static const char *const titles[] = {"Findings", "Opted in, but not injected", "Outdated sidecars",
                                         "Service names that workloads share",
                                         "Version budgets, counting running pods"};
    for (int topic = 0; topic < AUDIT_TOPIC_COUNT; topic++) {
        AUTO(columns_release) struct columns table = {0};
        const cJSON *items = json_get(audit->report, audit_topic_keys[topic]), *item;
        cJSON_ArrayForEach (item, items) {
            const char *const *cells =
                WORDS(json_text(item, "namespace", ""), json_text(item, "name", ""), json_text(item, "message", ""));
            bool has_namespace = topic != AUDIT_SHARED_SERVICES;
            columns_add_row(&table, has_namespace ? cells : cells + 1);
        }
        if (!table.cells.length)
            continue;
        buffer_printf(out, "%s\n", titles[topic]);
        columns_append(&table, out);
        buffer_append_text(out, "\n");
    }
    buffer_printf(out, "Profiled pods: %zu. Problems: %zu.\n", audit->profiled_pods, audit->problems);
}

int command_audit(int argc, char **argv) {
    struct kubectl kubectl = {0};
    const char *namespace = NULL, *policy_path = NULL, *format = "table";
    const struct usage usage = {
        .command = "podprof audit",
        .synopsis = "[options]",
        .summary =
            "Reports the cluster's findings, workloads that missed their injection, outdated sidecars, shared service\n"
            "names and version budgets. Exits with 1 if there is a problem.",
        .options =
            (struct option_spec[]){{"namespace", "NAME", "Only this namespace", 'n', .text = &namespace},
                                   {"policy", "FILE", "Judge by this policy, not the cluster's", .text = &policy_path},
                                   {"output", "FORMAT", "table or json", 'o', .text = &format},
                                   KUBECTL_OPTIONS(&kubectl),
                                   {0}}};
    options_parse(&usage, argc, argv);
    if (!text_is(format, "table") && !text_is(format, "json"))
        options_refuse(&usage, "--output takes table or json, not \"%s\"", format);

    AUTO(release_installation) struct installation installation = {0};
    struct error err;
    bool is_read = read_installation(&kubectl, policy_path, &installation, &err);
    AUTO(audit_release)
    struct audit audit = {.policy = installation.policy,
                          .settings = installation.settings,
                          .now = clock_calendar() / SECOND,
                          .image = installation.image};
    if (!is_read || !examine(&kubectl, namespace, &audit, &err)) {
        log_error("%s", err.text);
        return EXIT_BAD_INPUT;
    }
    AUTO(buffer_release) struct buffer out = {0};
    if (text_is(format, "json"))
        yaml_append_as_json(&out, audit.report);
    else
        append_tables(&audit, &out);
    return output_result(&out, audit.problems > 0);
}
