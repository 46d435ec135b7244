#include "webhook/decisions/inject/security.h"

#include "contract/pod.h"
#include "webhook/decisions/workload/containers.h"

enum { NO_UID = -1, ROOT_UID = 0, NON_ROOT_UID = 65532 };

/* Of a container, or of a pod's spec. */
static int64_t uid_of(const cJSON *holder, int64_t inherited) {
    double uid = json_number(json_get(holder, "securityContext"), "runAsUser", NO_UID);
    return uid >= 0 && uid <= INT32_MAX ? (int64_t)uid : inherited;
}

/* NO_UID unless all containers but `sidecar`, which may be NULL, name the same one. */
static int64_t common_uid(const cJSON *spec, const cJSON *sidecar) {
    int64_t inherited = uid_of(spec, NO_UID), common = NO_UID;
    for (const char *const *key = WORDS("containers", "initContainers"); *key; key++) {
        const cJSON *list = json_get(spec, *key), *container;
        cJSON_ArrayForEach (container, list) {
            if (container == sidecar)
                continue;
            int64_t uid = uid_of(container, inherited);
            if (uid == NO_UID || (common != NO_UID && uid != common))
                return NO_UID;
            common = uid;
        }
    }
    return common;
}

static bool projects_credentials(const cJSON *volume) {
    const cJSON *sources = json_at(volume, "projected", "sources"), *source;
    cJSON_ArrayForEach (source, sources)
        if (json_get(source, "serviceAccountToken") || json_get(source, "clusterTrustBundle") ||
            json_get(source, "podCertificate"))
            return true;
    return false;
}

static bool has_credentials(const struct subject *subject) {
    if (!subject->is_pod && json_flag(subject->spec, "automountServiceAccountToken", true))
        return true; /* its pods will have a token */
    const cJSON *volumes = json_get(subject->spec, "volumes"), *volume;
    cJSON_ArrayForEach (volume, volumes)
        if (projects_credentials(volume) && !text_is(json_text(volume, "name", NULL), POD_VOLUME))
            return true;
    return false;
}

/* The kubelet gives a projected token to the uid that all containers share, with mode 0600. A container with another
 * uid, or with none, would make it root's, and readable by all. NO_UID if the sidecar's uid changes nothing. */
static int64_t uid_that_owns_tokens(const struct subject *subject, const cJSON *sidecar) {
    int64_t uid = common_uid(subject->spec, sidecar);
    bool is_alike_either_way = uid == ROOT_UID && json_at(subject->spec, "securityContext", "fsGroup");
    return uid != NO_UID && !is_alike_either_way && has_credentials(subject) ? uid : NO_UID;
}

static const char *seccomp_type(const cJSON *holder) {
    return json_text(json_at(holder, "securityContext", "seccompProfile"), "type", NULL);
}

/* OpenShift picks an SCC before the webhooks, and picks again after them. A profile that the first one forbids would
 * get the pod refused, or moved to another SCC and so to another uid. The pod itself shows what is allowed. */
static bool may_name_seccomp_profile(const struct subject *subject) {
    if (!subject_annotation(subject, "openshift.io/scc") && !subject_annotation(subject, "openshift.io/required-scc"))
        return true;
    if (seccomp_type(subject->spec))
        return text_is(seccomp_type(subject->spec), "RuntimeDefault"); /* any other is inherited */
    const cJSON *containers = json_get(subject->spec, "containers"), *container;
    cJSON_ArrayForEach (container, containers)
        if (seccomp_type(container))
            return true;
    return false;
}

void security_write_context(struct json_writer *json, const struct subject *subject) {
    int64_t inherited = uid_of(subject->spec, NO_UID), uid = uid_that_owns_tokens(subject, NULL);
    if (uid == NO_UID)
        uid = inherited == ROOT_UID ? NON_ROOT_UID : inherited;
    json_begin_object(json, "securityContext");
    write_restrictions(json, (struct restrictions){.has_read_only_root = true,
                                                   .may_be_root = uid == ROOT_UID,
                                                   .omits_seccomp = !may_name_seccomp_profile(subject)});
    if (uid != inherited)
        json_write_integer(json, "runAsUser", uid);
    json_end_object(json);
}

void security_complete(struct patch *patch, const char *path, const struct subject *subject, const cJSON *sidecar) {
    int64_t uid = uid_that_owns_tokens(subject, sidecar), own = uid_of(sidecar, NO_UID);
    bool is_chosen_by_another = own != NO_UID && own != NON_ROOT_UID;
    if (uid == NO_UID || is_chosen_by_another || uid == uid_of(sidecar, uid_of(subject->spec, NO_UID)))
        return;
    char context[192];
    snprintf(context, sizeof context, "%s/securityContext", path);
    struct json_writer *value = patch_new_value(patch);
    json_write_integer(value, NULL, uid);
    patch_set(patch, context, "runAsUser", value);
    if (uid == ROOT_UID) {
        value = patch_new_value(patch);
        json_write_flag(value, NULL, false);
        patch_set(patch, context, "runAsNonRoot", value);
    }
}
