#include "webhook/decisions/workload/subject.h"

#include "common/yaml/yaml.h"

enum { SCHEDULE_MIN_DIGITS = 8, SCHEDULE_MAX_DIGITS = 10 };

static const struct workload_kind kinds[] = {
    {"Pod", "", "", MIRROR_NEVER},
    {"Deployment", "apps", "/spec/template", MIRROR_ALWAYS},
    {"StatefulSet", "apps", "/spec/template", MIRROR_ALWAYS},
    {"DaemonSet", "apps", "/spec/template", MIRROR_ALWAYS},
    {"Rollout", "argoproj.io", "/spec/template", MIRROR_ALWAYS},
    {"CronJob", "batch", "/spec/jobTemplate/spec/template", MIRROR_ALWAYS},
    {"Job", "batch", "/spec/template", MIRROR_ON_CREATE},   /* its template is immutable */
    {"ReplicaSet", "apps", "/spec/template", MIRROR_NEVER}, /* its Deployment would make another */
    {"ReplicationController", "", "/spec/template", MIRROR_NEVER},
};

static bool is_in_group(const struct workload_kind *kind, const char *api_version) {
    if (!*api_version || text_starts_with(api_version, "extensions/")) /* unknown, or the workloads' former home */
        return true;
    const char *slash = strchr(api_version, '/');
    size_t length = slash ? (size_t)(slash - api_version) : 0;
    return strlen(kind->group) == length && strncmp(kind->group, api_version, length) == 0;
}

const struct workload_kind *workload_kind_find(const char *api_version, const char *name) {
    for (const struct workload_kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++)
        if (strcmp(kind->name, name) == 0 && is_in_group(kind, api_version))
            return kind;
    return NULL;
}

const struct workload_kind *workload_kind_mistyped(const char *api_version, const char *name) {
    for (const struct workload_kind *kind = kinds; *api_version && kind < kinds + COUNT_OF(kinds); kind++)
        if (!text_is(kind->name, name) && words_distance(span_of(kind->name), span_of(name)) <= 1 &&
            is_in_group(kind, api_version))
            return kind;
    return NULL;
}

const char *subject_label(const struct subject *subject, const char *key) {
    return yaml_scalar_text(json_at(subject->pod, "metadata", "labels", key));
}

const char *subject_annotation(const struct subject *subject, const char *key) {
    return yaml_scalar_text(json_at(subject->pod, "metadata", "annotations", key));
}

bool object_has_ended(const cJSON *object) {
    const char *phase = json_text(json_get(object, "status"), "phase", "");
    return text_is(phase, "Succeeded") || text_is(phase, "Failed") || json_at(object, "metadata", "deletionTimestamp");
}

cJSON *list_find(const cJSON *list, const char *key, const char *value, int *index) {
    int position = 0;
    for (cJSON *item = cJSON_IsArray(list) ? list->child : NULL; item; item = item->next, position++) {
        if (text_is(json_text(item, key, NULL), value)) {
            if (index)
                *index = position;
            return item;
        }
    }
    return NULL;
}

static struct span last_part(const char *name) {
    const char *dash = strrchr(name, '-');
    return span_of(dash ? dash + 1 : name);
}

static bool is_number(struct span text) {
    return text.length && strspn(text.at, "0123456789") == text.length;
}

/* Strips what a Deployment or a CronJob added to the name of the ReplicaSet or Job that it made. */
static struct span workload_behind(const char *kind, const char *name, struct span template_hash) {
    struct span workload = span_of(name), last = last_part(name);
    bool is_hash = text_is(kind, "ReplicaSet") && template_hash.length && text_is(last.at, template_hash.at);
    bool is_schedule = text_is(kind, "Job") && is_number(last) && last.length >= SCHEDULE_MIN_DIGITS &&
                       last.length <= SCHEDULE_MAX_DIGITS;
    if (last.at > name && (is_hash || is_schedule))
        workload.length -= last.length + 1;
    return workload;
}

static struct pod_identity identify(const struct subject *subject) {
    const char *generated = json_text(json_get(subject->object, "metadata"), "generateName", "");
    const char *hash =
        subject_label(subject, "pod-template-hash") ?: subject_label(subject, "rollouts-pod-template-hash");
    const char *revision = hash ?: subject_label(subject, "controller-revision-hash");
    const char *index = subject_label(subject, "apps.kubernetes.io/pod-index")
                            ?: subject_annotation(subject, "batch.kubernetes.io/job-completion-index");
    const char *kind = subject->kind->name, *name = *generated ? generated : subject->name;
    if (subject->is_pod) {
        kind = json_text(subject->controller, "kind", *generated && hash ? "ReplicaSet" : kind);
        name = json_text(subject->controller, "name", name);
    }
    struct pod_identity pod = {
        .name = span_of(subject->is_pod ? subject->name : ""),
        .template_hash = last_part(revision ?: ""),
        .ordinal = span_of(index ?: ""),
        .is_controlled = subject->controller || *generated,
    };
    pod.has_ordinals = pod.ordinal.length || text_is(kind, "StatefulSet") ||
                       subject_label(subject, "statefulset.kubernetes.io/pod-name");
    if (pod.has_ordinals && !pod.ordinal.length && is_number(last_part(pod.name.at)))
        pod.ordinal = last_part(pod.name.at);

    char trimmed[256];
    size_t length = strnlen(name, sizeof trimmed - 1);
    if (length && name[length - 1] == '-') /* as a generateName ends */
        length--;
    memcpy(trimmed, name, length);
    trimmed[length] = '\0';
    pod.workload = (struct span){name, workload_behind(kind, trimmed, pod.template_hash).length};
    bool is_scheduled = text_is(kind, "Job") && pod.workload.length < length;
    bool is_lasting = workload_kind_find("", kind) && !text_is(kind, "Pod") && !text_is(kind, "Job");
    bool is_kept_running = subject->controller && text_is(json_text(subject->spec, "restartPolicy", ""), "Always");
    pod.is_one_run = !is_scheduled && !is_lasting && !is_kept_running && !pod.template_hash.length;
    return pod;
}

void subject_init(struct subject *subject, const struct workload_kind *kind, cJSON *object, const char *namespace) {
    const cJSON *metadata = json_get(object, "metadata"), *owner;
    *subject = (struct subject){.kind = kind,
                                .object = object,
                                .namespace = namespace,
                                .name = yaml_scalar_text(json_get(metadata, "name")) ?: "",
                                .is_pod = !*kind->pod_path};
    cJSON *holder = text_is(kind->name, "CronJob") ? json_at(object, "spec", "jobTemplate") : object;
    subject->pod = subject->is_pod ? object : json_at(holder, "spec", "template");
    subject->spec = json_get(subject->pod, "spec");
    const cJSON *owners = json_get(metadata, "ownerReferences");
    cJSON_ArrayForEach (owner, owners)
        if (json_flag(owner, "controller", false))
            subject->controller = owner;
    subject->identity = identify(subject);
}

bool subject_from_object(struct subject *subject, cJSON *object, const char *default_namespace) {
    const struct workload_kind *kind =
        workload_kind_find(json_text(object, "apiVersion", ""), json_text(object, "kind", ""));
    const char *namespace = yaml_scalar_text(json_at(object, "metadata", "namespace"));
    if (kind)
        subject_init(subject, kind, object, namespace && *namespace ? namespace : default_namespace);
    return kind;
}

const char *subject_display_name(const struct subject *subject) {
    return *subject->name ? subject->name : json_text(json_get(subject->object, "metadata"), "generateName", "");
}
