#include "cli/installation.h"

#include <errno.h>

#include "common/file.h"
#include "common/log.h"
#include "webhook/decisions/workload/subject.h"

void installation_release(struct installation *installation) {
    policy_free(installation->policy);
    settings_free(installation->settings);
    cJSON_Delete(installation->webhooks);
    cJSON_Delete(installation->deployment);
    cJSON_Delete(installation->config);
}

static const cJSON *first_webhook(const cJSON *webhooks) {
    return cJSON_GetArrayItem(json_get(webhooks, "webhooks"), 0);
}

const cJSON *installation_excluded_namespaces(const cJSON *webhooks) {
    const cJSON *term;
    cJSON_ArrayForEach (term, json_at(first_webhook(webhooks), "namespaceSelector", "matchExpressions"))
        if (text_is(json_text(term, "key", ""), "kubernetes.io/metadata.name") &&
            text_is(json_text(term, "operator", ""), "NotIn"))
            return json_get(term, "values");
    return NULL;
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

bool installation_read(const struct kubectl *kubectl, const char *policy_path, struct installation *out,
                       struct error *err) {
    struct error unreadable = {.text = "its webhook names no Service"};
    out->webhooks = kubectl_json(kubectl, KUBECTL_ARGS("get", "mutatingwebhookconfiguration", "podprof", "-o", "json"),
                                 NULL, &unreadable);
    if (!out->webhooks && unreadable.code != ENOENT && unreadable.code != EACCES) {
        *err = unreadable;
        return false;
    }
    const char *home = out->home =
        json_text(json_at(first_webhook(out->webhooks), "clientConfig", "service"), "namespace", NULL);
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
