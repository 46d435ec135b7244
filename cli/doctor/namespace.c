/* Whether the webhook covers the namespace, and in fact injects there. */
#include <errno.h>

#include "cli/doctor/doctor.h"
#include "cli/installation.h"
#include "common/flag.h"
#include "contract/annotations.h"
#include "contract/pod.h"
#include "webhook/decisions/text/words.h"
#include "webhook/decisions/workload/containers.h"

#define LINK "namespace"

/* With these two the webhook has no need of the image, which is made up, and so asks no registry about it. */
static void write_own_startup(struct json_writer *json) {
    json_write_json(json, "command", "[\"/probe\"]");
    json_begin_array(json, "env");
    write_variable(json, PRELOAD_VARIABLE, "libc.so.6");
    json_end_array(json);
}

static void write_trial_container(struct json_writer *json, bool is_opted_in) {
    json_begin_object(json, NULL);
    json_write_text(json, "name", "probe");
    json_write_text(json, "image", "podprof-doctor:1.0.0");
    if (is_opted_in) /* a rule against LD_PRELOAD must not refuse the other trial too */
        write_own_startup(json);
    json_begin_object(json, "securityContext");
    write_restrictions(json, (struct restrictions){0});
    json_end_object(json);
    json_end_object(json);
}

/* A pod that neither Pod Security nor the default policy refuses. */
static void write_trial_pod(struct json_writer *json, bool is_opted_in) {
    json_begin_object(json, NULL);
    json_write_text(json, "apiVersion", "v1");
    json_write_text(json, "kind", "Pod");
    json_begin_object(json, "metadata");
    json_write_text(json, "generateName", "podprof-doctor-");
    json_begin_object(json, "annotations");
    json_write_text(json, annotation_key(ANNOTATION_ENABLED), is_opted_in ? "true" : "false");
    json_end_object(json);
    json_end_object(json);
    json_begin_object(json, "spec");
    json_begin_array(json, "containers");
    write_trial_container(json, is_opted_in);
    json_end_array(json);
    json_end_object(json);
    json_end_object(json);
}

static bool is_excluded(const struct doctor *doctor) {
    const cJSON *excluded = installation_excluded_namespaces(doctor->webhooks);
    return excluded && policy_list_matches(excluded, doctor->namespace);
}

static cJSON *try_pod(const struct doctor *doctor, bool is_opted_in, struct error *err) {
    AUTO(buffer_release) struct buffer trial = {0};
    write_trial_pod(&(struct json_writer){.out = &trial}, is_opted_in);
    return kubectl_json(&doctor->kubectl,
                        KUBECTL_ARGS("create", "-n", doctor->namespace, "--dry-run=server", "-o", "json", "-f", "-"),
                        buffer_text(&trial), err);
}

/* The webhook cannot foresee what a cluster's own policies make of the sidecar. */
static bool explain_refusal(const struct doctor *doctor, const struct error *refusal) {
    bool is_version_policy = strstr(refusal->text, PODPROF_DOMAIN "\"");
    AUTO(release_json) cJSON *plain = is_version_policy ? NULL : try_pod(doctor, false, &(struct error){0});
    if (!plain)
        return doctor_unknown("webhook", refusal);
    doctor_broken(LINK, "A trial pod in %s is refused with the sidecar, and admitted without it: %s", doctor->namespace,
                  refusal->text);
    return doctor_cure("Make that rule allow the init container " SIDECAR_NAME
                       ", or change the chart's values to suit it.");
}

/* A dry run is the only proof that the whole path works, since the API server hides a failed call. */
static bool check_dry_run(const struct doctor *doctor) {
    struct error err;
    AUTO(release_json) cJSON *pod = try_pod(doctor, true, &err);
    if (!pod)
        return explain_refusal(doctor, &err);
    if (json_at(pod, "metadata", "annotations", annotation_key(ANNOTATION_STATUS)))
        return doctor_ok(LINK, "The webhook answers for pods in %s%s", doctor->namespace,
                         doctor->namespace_opted_in ? ", whose label opts them all in" : "");
    doctor_broken("webhook", "A trial pod in %s passed admission without reaching it.", doctor->namespace);
    return doctor_cure("Look for \"failed calling webhook\" in the API server's log. A certificate that was just "
                       "replaced takes a minute or two to reach the pods.");
}

bool doctor_namespace_opts_in(const cJSON *namespace) {
    bool is_enabled = false;
    flag_parse(json_text(json_at(namespace, "metadata", "labels"), ENABLED_LABEL, ""), &is_enabled);
    return is_enabled;
}

bool doctor_check_namespace(struct doctor *doctor) {
    const char *name = doctor->namespace;
    if (is_excluded(doctor)) {
        bool own = text_is(doctor->home, name);
        doctor_broken(LINK, "%s is out of scope: %s.", name, own ? "it is podprof's own" : "the chart excludes it");
        return doctor_cure("%s", own ? "Run the workload elsewhere, or give podprof a namespace of its own."
                                     : "Take it out of the chart's injection.excludedNamespaces.");
    }
    struct error err;
    AUTO(release_json)
    cJSON *namespace =
        kubectl_json(&doctor->kubectl, KUBECTL_ARGS("get", "namespace", "-o", "json", "--", name), NULL, &err);
    if (!namespace && err.code == ENOENT) {
        doctor_broken(LINK, "There is no namespace %s.", name);
        return doctor_cure("Name the workload's namespace with -n.");
    }
    if (!namespace)
        doctor_unknown(LINK, &err);
    doctor->namespace_opted_in = doctor_namespace_opts_in(namespace);
    if (!doctor->namespace_opted_in &&
        json_at(namespace, "metadata", "annotations", annotation_key(ANNOTATION_ENABLED)))
        doctor_note(LINK, "An annotation opts no namespace in. Use: kubectl label namespace %s " ENABLED_LABEL "=true",
                    name);
    return check_dry_run(doctor);
}
