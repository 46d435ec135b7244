#include "webhook/decisions/inject/obstacles.h"

#include "common/yaml/yaml.h"
#include "contract/pod.h"
#include "webhook/decisions/workload/containers.h"
#include "webhook/decisions/workload/placement.h"

bool is_mirror_pod(const struct subject *subject) {
    return subject_annotation(subject, "kubernetes.io/config.mirror");
}

bool is_mesh_proxy(const cJSON *container, const cJSON *spec) {
    static const char *const proxies[] = {"istio-proxy",      "linkerd-proxy",
                                          "linkerd-debug",    "kuma-sidecar",
                                          "consul-dataplane", "consul-connect-envoy-sidecar",
                                          "envoy-sidecar",    "nginx-mesh-sidecar",
                                          "queue-proxy",      NULL};
    const char *name = json_text(container, "name", "");
    /* App Mesh and Open Service Mesh use this name; on its own, Envoy is the app. */
    if (text_is(name, "envoy"))
        return json_get(spec, "containers")->child->next;
    return words_find(proxies, span_of(name)) >= 0;
}

static bool is_host_process(const cJSON *holder) {
    return json_flag(json_at(holder, "securityContext", "windowsOptions"), "hostProcess", false);
}

static bool is_for_windows(const cJSON *spec) {
    static const char label[] = "kubernetes.io/os";
    const char *declared = json_text(json_get(spec, "os"), "name", NULL);
    if (!may_run_on(spec, label, "linux"))
        return true;
    if (is_host_process(spec) || is_host_process(json_get(spec, "containers")->child)) /* all are, or none */
        return true;
    if (declared)
        return !text_is(declared, "linux");
    /* A pod that names both systems, and so no third, may land on Windows. */
    bool names_windows = may_run_on(spec, label, "windows") && !may_run_on(spec, label, "other");
    return names_windows || json_at(spec, "nodeSelector", "node.kubernetes.io/windows-build");
}

static bool has_sound_containers(const cJSON *list, bool is_required) {
    bool is_empty = !list || cJSON_IsNull(list) || (cJSON_IsArray(list) && !list->child);
    if (is_empty)
        return !is_required;
    if (!cJSON_IsArray(list))
        return false;
    for (const cJSON *container = list->child; container; container = container->next) {
        const char *name = json_text(container, "name", "");
        if (!*name || strlen(name) > 63 || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-")])
            return false;
    }
    return true;
}

const char *obstacle_to_pod(const struct subject *subject) {
    if (!subject->pod)
        return "it has no pod template of its own; annotate the workload that holds the template";
    if (!has_sound_containers(json_get(subject->spec, "containers"), true) ||
        !has_sound_containers(json_get(subject->spec, "initContainers"), false))
        return "its containers are missing or lack valid names";
    if (cJSON_GetArraySize(json_get(subject->spec, "containers")) +
            cJSON_GetArraySize(json_get(subject->spec, "initContainers")) >
        POD_MAX_CONTAINERS)
        return "it has more than the limit of 2,000 containers";
    if (is_mirror_pod(subject))
        return "it is the mirror of a static pod, which no webhook can change; run podprof inject on its manifest";
    if (is_for_windows(subject->spec))
        return "it is a Windows pod, and podprof runs only on Linux";
    return NULL;
}

static bool has_architecture(const cJSON *spec, const cJSON *architectures) {
    const cJSON *architecture;
    cJSON_ArrayForEach (architecture, architectures)
        if (may_run_on(spec, ARCHITECTURE_LABEL, yaml_scalar_text(architecture)))
            return true;
    return !architectures || !architectures->child;
}

static bool has_namesake(const cJSON *volumes, const char *name, const char *our_source) {
    const cJSON *volume = named_item(volumes, name, NULL);
    return volume && !json_get(volume, our_source);
}

const char *obstacle_to_sidecar(const struct subject *subject, const struct settings *settings) {
    const cJSON *spec = subject->spec, *volumes = json_get(spec, "volumes");
    if (!has_architecture(spec, settings->architectures))
        return "it is pinned to an architecture that the podprof image lacks";
    bool has_init_namesake =
        named_item(json_get(spec, "initContainers"), SIDECAR_NAME, NULL) && !find_sidecar(spec, NULL);
    if (has_init_namesake || named_item(json_get(spec, "containers"), SIDECAR_NAME, NULL))
        return "it has a container of its own named podprof; rename that";
    if (has_namesake(volumes, SHARED_VOLUME, "emptyDir") || has_namesake(volumes, POD_VOLUME, "projected") ||
        has_namesake(volumes, PRELOAD_VOLUME, "downwardAPI") || has_namesake(volumes, SANDBOX_VOLUME, "emptyDir"))
        return "it has a volume of its own named podprof, podprof-pod, podprof-preload or podprof-sandbox; rename that";
    return NULL;
}

/* Whether `path` is `folder` or lies in it, whatever slashes either has to spare. */
static bool is_within(const char *path, const char *folder) {
    for (;;) {
        path += strspn(path, "/");
        folder += strspn(folder, "/");
        size_t length = strcspn(folder, "/");
        if (!length)
            return true;
        if (strcspn(path, "/") != length || strncmp(path, folder, length) != 0)
            return false;
        path += length;
        folder += length;
    }
}

const char *obstacle_to_mounts(const cJSON *container, bool mounts_preload_list) {
    const cJSON *mounts = json_get(container, "volumeMounts"), *devices = json_get(container, "volumeDevices"), *item;
    cJSON_ArrayForEach (item, mounts) {
        const char *path = json_text(item, "mountPath", "");
        if ((text_is(path, SHARED_FOLDER) || text_is(path, PRELOAD_LIST_PATH)) && has_our_mount(container, path))
            continue;
        if (is_within(path, SHARED_FOLDER) || is_within(SHARED_FOLDER, path))
            return "it mounts something else at " SHARED_FOLDER "; move that";
        if (mounts_preload_list && is_within(PRELOAD_LIST_PATH, path))
            return "it mounts something else over " PRELOAD_LIST_PATH "; use podprof.dev/preload: env";
    }
    cJSON_ArrayForEach (item, devices) {
        const char *path = json_text(item, "devicePath", "");
        if (is_within(path, SHARED_FOLDER))
            return "it has a device at " SHARED_FOLDER "; move that";
        if (mounts_preload_list && is_within(path, PRELOAD_LIST_PATH))
            return "it has a device at " PRELOAD_LIST_PATH "; use podprof.dev/preload: env";
    }
    return NULL;
}
