/* The links of one workload that admission decides: opt-in, mirroring, injection and the policy's verdict. */
#include <ctype.h>

#include "cli/doctor/doctor.h"
#include "webhook/decisions/inject/status.h"
#include "webhook/decisions/text/words.h"
#include "webhook/decisions/workload/annotations.h"

struct patient {
    const struct doctor *doctor;
    struct subject subject;
    struct annotation_value enabled;
    struct remarks warnings;
    char target[320]; /* as kubectl takes it: deployment/shop */
};

static void release_patient(struct patient *patient) {
    remarks_release(&patient->warnings);
}

static bool examine(const struct doctor *doctor, const cJSON *workload, struct patient *patient) {
    AUTO(annotations_release) struct annotations annotations = {0};
    patient->doctor = doctor;
    snprintf(patient->target, sizeof patient->target, "%s/%s", kube_kind(workload), kube_name(workload));
    for (char *letter = patient->target; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    if (!subject_from_object(&patient->subject, (cJSON *)workload, doctor->namespace) ||
        !annotations_read(&patient->subject, &annotations, &patient->warnings))
        return false;
    patient->enabled = annotations.general[ANNOTATION_ENABLED];
    return true;
}

static bool wants_profiles(const struct patient *patient) {
    const struct annotation_value *enabled = &patient->enabled;
    return enabled->text ? enabled->number != 0 : patient->doctor->namespace_opted_in;
}

bool doctor_is_opted_in(const struct doctor *doctor, const cJSON *workload) {
    AUTO(release_patient) struct patient patient = {0};
    return examine(doctor, workload, &patient) && (wants_profiles(&patient) || patient.warnings.count);
}

/* Under `deny`, an opt-in that was refused leaves no trace on the workload. So try one. */
static bool policy_allows_opt_in(const struct patient *patient) {
    struct error err;
    char opt_in[64];
    snprintf(opt_in, sizeof opt_in, "%s=true", annotation_key(ANNOTATION_ENABLED));
    const char *const *annotate = KUBECTL_ARGS("annotate", "-n", patient->doctor->namespace, "--dry-run=server",
                                               "--overwrite", patient->target, opt_in);
    if (kubectl_run(&patient->doctor->kubectl, annotate, NULL, NULL, &err))
        return true;
    const char *refusal = strstr(err.text, PODPROF_DOMAIN "\" denied the request: ");
    if (!refusal)
        return true;
    doctor_broken("policy", "It refuses to let %s opt in: %s", patient->target, strchr(refusal, ':') + 2);
    return doctor_cure("Give it a version that the policy allows, then annotate it again.");
}

static bool check_opt_in(const struct patient *patient) {
    const char *link = "opt-in", *namespace = patient->doctor->namespace;
    for (const char *warning = NULL; (warning = remarks_next(&patient->warnings, warning));)
        doctor_note(link, "%s", warning);
    if (wants_profiles(patient))
        return doctor_ok(link, "%s is opted in by %s", patient->target,
                         patient->enabled.text ? "its annotation" : "its namespace");
    if (patient->enabled.text) {
        doctor_broken(link, "%s has podprof.dev/enabled=" QUOTED ".", patient->target, patient->enabled.text);
        return doctor_cure("Set it to \"true\". A value in the pod template wins over the workload's own.");
    }
    if (!policy_allows_opt_in(patient))
        return false;
    doctor_broken(link, "%s is not opted in.", patient->target);
    if (patient->subject.kind->mirroring != MIRROR_ALWAYS)
        return doctor_cure("Create it anew, with the pod annotation podprof.dev/enabled: \"true\".");
    return doctor_cure("kubectl annotate -n %s %s podprof.dev/enabled=true", namespace, patient->target);
}

/* The webhook gives new pods what their template lacks. */
static bool has_caught_up(const struct patient *patient) {
    const struct workloads *workloads = &patient->doctor->workloads;
    const cJSON *pod;
    cJSON_ArrayForEach (pod, workloads->items)
        if (workloads_is_live_pod_of(workloads, pod, patient->subject.object) &&
            json_at(pod, "metadata", "annotations", annotation_key(ANNOTATION_ENABLED)))
            return true;
    return false;
}

static bool check_mirroring(const struct patient *patient) {
    if (!patient->enabled.text || subject_annotation(&patient->subject, annotation_key(ANNOTATION_ENABLED)) ||
        has_caught_up(patient))
        return true;
    doctor_broken("mirroring", "The annotation never reached the pod template: it was set before podprof was "
                               "installed, or while the webhook was down.");
    if (patient->subject.kind->mirroring != MIRROR_ALWAYS)
        return doctor_cure("Create it anew, with the annotation in its pod template.");
    return doctor_cure("kubectl annotate -n %s %s --overwrite podprof.dev/enabled=true", patient->doctor->namespace,
                       patient->target);
}

static const char *first_reason(const cJSON *container) {
    return cJSON_GetStringValue(cJSON_GetArrayItem(json_get(container, "reasons"), 0));
}

/* Of the workload itself, or of a ReplicaSet or Job of its. */
static const char *creation_failure(const struct patient *patient) {
    const struct workloads *workloads = &patient->doctor->workloads;
    const cJSON *item;
    cJSON_ArrayForEach (item, workloads->items) {
        bool is_own = item == patient->subject.object || workloads_owner(workloads, item) == patient->subject.object;
        const char *failure = is_own ? refusals_find(&patient->doctor->refusals, item) : NULL;
        if (failure)
            return failure;
    }
    return NULL;
}

/* For a pod that the webhook never saw. */
static const char *when_made(const struct doctor *doctor, const cJSON *pod) {
    const char *made = json_text(json_get(pod, "metadata"), "creationTimestamp", "");
    const char *installed = json_text(json_get(doctor->webhooks, "metadata"), "creationTimestamp", "");
    if (strcmp(made, installed) < 0) /* times in RFC 3339 sort as text */
        return "before podprof was installed";
    if (json_at(pod, "metadata", "annotations", annotation_key(ANNOTATION_ENABLED)))
        return "while the webhook was down or switched off";
    return "before the opt-in, or while the webhook was down";
}

static bool explain_plain_pod(const struct patient *patient, const cJSON *pod) {
    const char *link = "injection";
    AUTO(release_json) cJSON *status = status_read(pod);
    const cJSON *first = cJSON_GetArrayItem(json_get(status, "containers"), 0);
    if (status_has_runtime(first, RUNTIME_CHOICE_LABKIT) && !json_get(status, "skipped"))
        return doctor_note(link, "Pod %s runs its own profiler, which podprof only configures.", kube_name(pod));
    if (status) {
        doctor_broken(link, "The webhook left pod %s alone: %s", kube_name(pod),
                      json_text(status, "skipped", first_reason(first) ?: "it gave no reason"));
        return doctor_cure("Remove that cause, then replace the pod.");
    }
    doctor_broken(link, "Pod %s has no sidecar: it was made %s.", kube_name(pod), when_made(patient->doctor, pod));
    if (words_find(WORDS("Deployment", "StatefulSet", "DaemonSet"), span_of(patient->subject.kind->name)) < 0)
        return doctor_cure("Replace the pod.");
    return doctor_cure("kubectl rollout restart -n %s %s", patient->doctor->namespace, patient->target);
}

static void report_verdicts(const cJSON *pod) {
    AUTO(release_json) cJSON *status = status_read(pod);
    const cJSON *container, *reason;
    cJSON_ArrayForEach (container, json_get(status, "containers")) {
        const char *name = json_text(container, "name", ""), *verdict = json_text(container, "verdict", "");
        if (!text_is(verdict, "skipped"))
            doctor_ok("policy", "Container %s is service %s, version %s", name, json_text(container, "service", ""),
                      json_text(container, "version", ""));
        cJSON_ArrayForEach (reason, json_get(container, "reasons")) {
            doctor_note("policy", "Container %s (%s): %s", name, verdict, cJSON_GetStringValue(reason) ?: "");
        }
    }
}

static const char *remark_on_drain(const cJSON *pod) {
    const cJSON *volumes = json_at(pod, "spec", "volumes"), *volume;
    cJSON_ArrayForEach (volume, volumes)
        if (json_get(volume, "emptyDir") && !text_starts_with(json_text(volume, "name", ""), SHARED_VOLUME))
            return ""; /* the app's own has the same effect */
    return ". It has an emptyDir, so kubectl drain needs --delete-emptydir-data";
}

/* Nothing in the API shows whether the runtime shares it, and an agent that cannot reach its sidecar cannot say so. */
static void mention_sandbox(const cJSON *pod) {
    if (named_item(json_at(pod, "spec", "volumes"), SANDBOX_VOLUME, NULL))
        doctor_ok("sandbox",
                  "If no process is seen below, runtime class %s may not share the volume " SANDBOX_VOLUME
                  ": see docs/annotations.md#runtime-classes",
                  json_text(json_get(pod, "spec"), "runtimeClassName", ""));
}

static bool check_pods(const struct patient *patient) {
    const struct doctor *doctor = patient->doctor;
    AUTO(release_json) cJSON *injected = cJSON_CreateArray();
    const cJSON *plain = NULL;
    cJSON *pod;
    cJSON_ArrayForEach (pod, doctor->workloads.items) {
        if (!workloads_is_live_pod_of(&doctor->workloads, pod, patient->subject.object))
            continue;
        if (named_item(json_at(pod, "spec", "initContainers"), SIDECAR_NAME, NULL))
            cJSON_AddItemReferenceToArray(injected, pod);
        else
            plain = pod;
    }
    /* Either of these stalls a rollout, and so is the cause of any old pods that are left. */
    const char *failure = creation_failure(patient);
    if (failure) {
        doctor_broken("injection", "New pods are refused: %s", failure);
        return doctor_cure("If a quota is the cause, raise it: the sidecars of running pods count towards it.");
    }
    if (!doctor_check_image(injected))
        return false;
    if (plain)
        return explain_plain_pod(patient, plain);
    if (!cJSON_GetArraySize(injected))
        return doctor_note("injection", "It has no running pod, so there is nothing to profile now.");
    doctor_ok("injection", "Pods with the sidecar: all %d%s", cJSON_GetArraySize(injected),
              remark_on_drain(injected->child));
    mention_sandbox(injected->child);
    report_verdicts(injected->child);
    return doctor_check_sidecars(doctor, injected);
}

bool doctor_check_workload(const struct doctor *doctor, const cJSON *workload) {
    AUTO(release_patient) struct patient patient = {0};
    if (!examine(doctor, workload, &patient))
        return doctor_broken("opt-in", "%s has no pod template that podprof can read.", patient.target);
    return check_opt_in(&patient) && check_mirroring(&patient) && check_pods(&patient);
}
