#include "webhook/decisions/inject/launcher_hazards.h"

#include "contract/pod.h"
#include "webhook/decisions/version/image_reference.h"
#include "webhook/decisions/workload/containers.h"

#define APPARMOR_ANNOTATION "container.apparmor.security.beta.kubernetes.io/"
#define HOW_TO_INSIST "; for a Go program, set command and podprof.dev/runtime: go to use the launcher anyway"

/* The container's setting, else the pod's. */
static const cJSON *security_setting(const struct subject *subject, const cJSON *container, const char *key) {
    const cJSON *own = json_at(container, "securityContext", key);
    return own && !cJSON_IsNull(own) ? own : json_at(subject->spec, "securityContext", key);
}

static bool has_no_capabilities(const cJSON *context) {
    const cJSON *dropped = json_at(context, "capabilities", "drop"), *name;
    if (cJSON_GetArraySize(json_at(context, "capabilities", "add")))
        return false;
    cJSON_ArrayForEach (name, dropped)
        if (words_find(WORDS("ALL"), span_of(cJSON_GetStringValue(name) ?: "")) == 0)
            return true;
    return false;
}

/* Under no_new_privs, a program gets only those of its file's capabilities that its caller has. The runtime has the
 * container's, but a launcher that is not root has lost them by its own exec. */
static bool may_lose_file_capabilities(const struct subject *subject, const cJSON *container) {
    const cJSON *context = json_get(container, "securityContext");
    if (json_flag(context, "allowPrivilegeEscalation", true) || has_no_capabilities(context))
        return false;
    const cJSON *uid = security_setting(subject, container, "runAsUser");
    return !cJSON_IsNumber(uid) || uid->valueint != 0;
}

static bool is_local_profile(const cJSON *profile) {
    return text_is(json_text(profile, "type", NULL), "Localhost");
}

static bool has_local_apparmor_profile(const struct subject *subject, const cJSON *container) {
    char key[sizeof APPARMOR_ANNOTATION + 64] = APPARMOR_ANNOTATION;
    strncat(key, json_text(container, "name", ""), 63);
    return text_starts_with(subject_annotation(subject, key) ?: "", "localhost/") ||
           is_local_profile(security_setting(subject, container, "appArmorProfile"));
}

static bool has_custom_selinux_type(const struct subject *subject, const cJSON *container) {
    const char *type = json_text(security_setting(subject, container, "seLinuxOptions"), "type", "");
    return *type && !text_is(type, "container_t") && !text_is(type, "spc_t");
}

const char *launcher_hazard_in_container(const struct subject *subject, const cJSON *container) {
    if (may_lose_file_capabilities(subject, container))
        return "with allowPrivilegeEscalation: false, a program behind the launcher would lose its file capabilities; "
               "drop ALL capabilities and add none, or use podprof.dev/pprof-port for a Go program";
    if (is_local_profile(security_setting(subject, container, "seccompProfile")))
        return "its Localhost seccomp profile may forbid what the launcher does" HOW_TO_INSIST;
    if (has_local_apparmor_profile(subject, container))
        return "its Localhost AppArmor profile may forbid running the launcher" HOW_TO_INSIST;
    if (has_custom_selinux_type(subject, container))
        return "its SELinux type may forbid running the launcher" HOW_TO_INSIST;
    if (json_get(find_mount(container, SHARED_FOLDER, NULL), "subPathExpr"))
        return "its hand-written mount at " SHARED_FOLDER " may not hold the launcher; remove the mount";
    return NULL;
}

const char *launcher_hazard_in_program(const char *program) {
    if (!*program || *program == '-')
        return "its first word is empty or begins with a dash, so the launcher would not take it for a program";
    const char *slash = strrchr(program, '/');
    bool is_init = text_is(program, "/sbin/init") || text_is(program, "/usr/sbin/init") ||
                   text_is(program, "/usr/local/sbin/init") || text_is(slash ? slash + 1 : program, "systemd");
    return is_init ? "it runs systemd, which CRI-O prepares a container for only if that is the first word" : NULL;
}

/* Another webhook may have moved the image to a mirror, or added its digest. */
static bool is_same_release(const char *image, const char *ours) {
    struct image_reference one, other;
    if (text_is(image, ours))
        return true;
    return image_reference_parse(image, &one) && image_reference_parse(ours, &other) && one.tag.length &&
           one.tag.length == other.tag.length && memcmp(one.tag.at, other.tag.at, one.tag.length) == 0;
}

const char *launcher_hazard_in_sidecar(const cJSON *sidecar, const struct settings *settings) {
    if (!is_same_release(json_text(sidecar, "image", ""), settings->image))
        return "the pod came with the sidecar of another podprof release; inject it anew, or leave that to the webhook";
    const cJSON *hook = cJSON_GetArrayItem(json_at(sidecar, "lifecycle", "postStart", "exec", "command"), 0);
    if (json_get(sidecar, "lifecycle") && !strstr(cJSON_GetStringValue(hook) ?: "", WAIT_PROGRAM))
        return "its hand-written sidecar does not hold the app back until the launcher is there; remove its lifecycle";
    return NULL;
}

const char *launcher_hazard_in_image_change(const struct subject *subject, const cJSON *container) {
    if (subject_label(subject, "tekton.dev/taskRun") && text_starts_with(json_text(container, "name", ""), "sidecar-"))
        return "Tekton stops this sidecar by changing its image, which must not depend on podprof";
    return NULL;
}
