/* What changes in an app's container. */
#include "contract/pod.h"
#include "webhook/decisions/inject/steps.h"
#include "webhook/decisions/workload/containers.h"

void inject_new_variable(struct patch *patch, const char *path, int index, const char *name, const char *value) {
    struct json_writer *entry = patch_new_value(patch);
    write_variable(entry, name, value);
    patch_insert(patch, path, "env", index, entry);
}

void inject_variable(struct patch *patch, const char *path, const cJSON *container, const char *name,
                     const char *value) {
    int index;
    if (!find_variable(container, name, &index)) {
        inject_new_variable(patch, path, PATCH_APPEND, name, value);
        return;
    }
    char entry_path[192];
    snprintf(entry_path, sizeof entry_path, "%s/env/%d", path, index);
    patch_remove(patch, entry_path, "valueFrom");
    patch_set_text(patch, entry_path, "value", value);
}

void inject_remove_variable(struct patch *patch, const char *path, const cJSON *container, const char *name) {
    int index;
    while (!patch->failed && find_variable(container, name, &index))
        patch_remove_item(patch, path, "env", index);
}

/* A mount that names another container's folder, as after a rename, is set right. One of the whole volume was written
 * by hand, and is left unless the container cannot start without it. */
static void add_mount(const struct target *target, const struct mount *wanted, bool is_vital) {
    int index;
    const cJSON *mount = find_mount(target->container, wanted->path, &index);
    if (!mount) {
        struct json_writer *entry = patch_new_value(target->patch);
        write_mount(entry, wanted);
        patch_insert(target->patch, target->path, "volumeMounts", PATCH_APPEND, entry);
        return;
    }
    bool is_hand_written = text_is(json_text(mount, "name", NULL), wanted->volume) && !json_get(mount, "subPath");
    if (json_get(mount, "subPathExpr") || (is_hand_written && !is_vital))
        return;
    char path[192];
    snprintf(path, sizeof path, "%s/volumeMounts/%d", target->path, index);
    patch_set_text(target->patch, path, "name", wanted->volume);
    if (wanted->sub_path)
        patch_set_text(target->patch, path, "subPath", wanted->sub_path);
    else
        patch_remove(target->patch, path, "subPath");
}

static void add_own_folder(const struct target *target, const struct plan *plan, bool is_vital) {
    char folder[128];
    snprintf(folder, sizeof folder, VOLUME_CONTAINERS_FOLDER "/%s", target->name);
    if (plan_sandboxed_container(plan))
        add_mount(target, &(struct mount){SANDBOX_VOLUME, SHARED_FOLDER, .is_read_only = true}, is_vital);
    else
        add_mount(target, &(struct mount){SHARED_VOLUME, SHARED_FOLDER, folder, .is_read_only = true}, is_vital);
}

static void set_preload_list(const struct target *target, bool is_wanted) {
    static const struct mount list = {PRELOAD_VOLUME, PRELOAD_LIST_PATH, PRELOAD_LIST_FILE, .is_read_only = true};
    int index;
    if (is_wanted)
        add_mount(target, &list, true);
    else if (has_our_mount(target->container, list.path) && find_mount(target->container, list.path, &index))
        patch_remove_item(target->patch, target->path, "volumeMounts", index);
}

/* Keeps whatever else the variable says, such as project_id. */
static void configure_labkit(const struct target *target, const struct judgement *judgement) {
    const char *old = json_text(find_variable(target->container, LABKIT_VARIABLE, NULL), "value", "");
    AUTO(buffer_release) struct buffer value = {0};
    buffer_printf(&value, "stackdriver?service=%s&service_version=", judgement->service);
    for (const char *at = judgement->version; *at; at++)
        buffer_printf(&value, strchr("+:/@", *at) ? "%%%02X" : "%c", *at);
    for (const char *at = strchr(old, '?'); at; at = strchr(at + 1, '&')) {
        int length = (int)strcspn(at + 1, "&");
        if (length && !text_starts_with(at + 1, "service=") && !text_starts_with(at + 1, "service_version="))
            buffer_printf(&value, "&%.*s", length, at + 1);
    }
    inject_variable(target->patch, target->path, target->container, LABKIT_VARIABLE, patch_text(target->patch, &value));
}

static void aim_at(struct target *target, const struct injection *injection, const char *list, int index) {
    target->patch = injection->patch;
    target->name = json_text(target->container, "name", "");
    snprintf(target->path, sizeof target->path, "%s/%s/%d", injection->spec_path, list, index);
    startup_read(injection->subject->spec, target->container, &target->before);
}

static void release_target(struct target *target) {
    startup_release(&target->before);
}

void inject_container(const struct injection *injection, const struct container_plan *container) {
    enum treatment treatment = container->treatment;
    AUTO(release_target) struct target target = {.container = container->container};
    aim_at(&target, injection, container->is_init ? "initContainers" : "containers", container->index);
    if (treatment == TREAT_LABKIT)
        configure_labkit(&target, &container->judgement);
    if (!injection->plan->needs_sidecar && !injection->plan->withdraws_agent)
        return;
    if (treatment_needs_mount(treatment))
        add_own_folder(&target, injection->plan, treatment != TREAT_PRELOAD_ENV);
    if (!has_our_mount(target.container, SHARED_FOLDER))
        return; /* whatever it loads from /podprof is not ours */
    set_preload_list(&target, treatment == TREAT_PRELOAD_FILE);
    if (treatment == TREAT_PRELOAD_ENV)
        inject_preload(&target, buffer_text(&container->launch.taken.preload));
    else
        inject_withdraw_preload(&target);
    inject_command(&target, &container->launch);
}

static void take_back(const struct target *target) {
    const struct startup *before = &target->before;
    bool has_image_words = before->taken.parts != PARTS_NONE;
    if (has_image_words && !startup_is_command_ours(before))
        return; /* they are behind a wrapper, so it is left to validation */
    if (before->taken.preload.length)
        inject_withdraw_preload(target);
    inject_command(target, &(struct launch){.has_launcher = !has_image_words && before->launcher != LAUNCHER_ABSENT});
}

void inject_take_back_stale(const struct injection *injection) {
    if (!has_our_volumes(injection->subject->spec))
        return;
    for (const char *const *key = WORDS("containers", "initContainers"); *key; key++) {
        const cJSON *list = json_get(injection->subject->spec, *key), *container;
        int index = 0;
        cJSON_ArrayForEach (container, list) {
            AUTO(release_target) struct target target = {.container = container};
            aim_at(&target, injection, *key, index++);
            if (target.before.is_stale)
                take_back(&target);
        }
    }
}
