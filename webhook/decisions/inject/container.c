/* What changes in an app's container. */
#include "common/yaml/yaml.h"
#include "contract/pod.h"
#include "webhook/decisions/inject/inject.h"
#include "webhook/decisions/inject/steps.h"
#include "webhook/decisions/workload/containers.h"

struct target {
    struct patch *patch;
    const cJSON *container;
    const char *name;
    char path[128];
};

static void insert_variable(struct patch *patch, const char *path, int index, const char *name, const char *value) {
    struct json_writer *entry = patch_new_value(patch);
    write_variable(entry, name, value);
    patch_insert(patch, path, "env", index, entry);
}

void inject_variable(struct patch *patch, const char *path, const cJSON *container, const char *name,
                     const char *value) {
    int index;
    if (!find_variable(container, name, &index)) {
        insert_variable(patch, path, PATCH_APPEND, name, value);
        return;
    }
    char entry_path[192];
    snprintf(entry_path, sizeof entry_path, "%s/env/%d", path, index);
    patch_remove(patch, entry_path, "valueFrom");
    patch_set_text(patch, entry_path, "value", value);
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

/* The loader parts LD_PRELOAD at colons and spaces. */
static struct span next_library(const char *at) {
    at += strspn(at, ": ");
    return (struct span){at, strcspn(at, ": ")};
}

static const char *find_agent(const char *libraries) {
    for (struct span library = next_library(libraries); library.length;
         library = next_library(library.at + library.length))
        if (library.length == strlen(AGENT_LIBRARY) && text_starts_with(library.at, AGENT_LIBRARY))
            return library.at;
    return NULL;
}

static bool is_sanitizer(struct span library) {
    const char *slash = memrchr(library.at, '/', library.length), *file = slash ? slash + 1 : library.at;
    for (const char *const *name = WORDS("libasan", "libtsan", "liblsan", "libhwasan", "libubsan", "libclang_rt.");
         *name; name++)
        if (text_starts_with(file, *name))
            return true;
    return false;
}

/* The agent goes first, or an allocator ahead of it would hide every allocation. A sanitizer exits unless it leads. */
void inject_append_preload(struct buffer *out, const char *libraries, const char *agent) {
    struct span rest = next_library(libraries);
    const char *ahead = rest.at;
    size_t ahead_length = 0;
    for (; rest.length && is_sanitizer(rest); rest = next_library(rest.at + rest.length))
        ahead_length = (size_t)(rest.at + rest.length - ahead);
    if (ahead_length)
        buffer_printf(out, "%.*s:", (int)ahead_length, ahead);
    buffer_append_text(out, agent);
    if (rest.length)
        buffer_printf(out, ":%s", rest.at);
}

static bool is_first_preload(const struct target *target, const cJSON *entry) {
    return named_item(json_get(target->container, "env"), PRELOAD_VARIABLE, NULL) == entry;
}

static void add_preload(const struct target *target) {
    int index = 0;
    const cJSON *entry = find_variable(target->container, PRELOAD_VARIABLE, &index);
    if (has_value_from(entry)) {
        /* The user's entry stays, and a second one of the same name extends it. An optional one may be undefined, and
         * would then stay in ours as literal text, so an empty one goes before it. */
        const cJSON *source = json_get(entry, "valueFrom")->child;
        insert_variable(target->patch, target->path, index + 1, PRELOAD_VARIABLE,
                        AGENT_LIBRARY ":$(" PRELOAD_VARIABLE ")");
        if (json_flag(source, "optional", false) && is_first_preload(target, entry))
            insert_variable(target->patch, target->path, index, PRELOAD_VARIABLE, "");
        return;
    }
    const char *libraries = yaml_scalar_text(json_get(entry, "value")) ?: "";
    if (find_agent(libraries))
        return;
    AUTO(buffer_release) struct buffer value = {0};
    inject_append_preload(&value, libraries, AGENT_LIBRARY);
    inject_variable(target->patch, target->path, target->container, PRELOAD_VARIABLE,
                    patch_text(target->patch, &value));
}

/* A copy of an injected pod may no longer want the agent, and the sidecar would then not publish it. */
static void withdraw_preload(const struct target *target) {
    int index = 0;
    const cJSON *entry = find_variable(target->container, PRELOAD_VARIABLE, &index);
    const char *libraries = json_text(entry, "value", "");
    const char *agent = find_agent(libraries);
    if (!agent)
        return;
    AUTO(buffer_release) struct buffer value = {0};
    buffer_printf(&value, "%.*s%s", (int)(agent - libraries), libraries,
                  next_library(agent + strlen(AGENT_LIBRARY)).at);
    if (value.length || !is_first_preload(target, entry)) /* its removal would let an earlier one count */
        inject_variable(target->patch, target->path, target->container, PRELOAD_VARIABLE,
                        patch_text(target->patch, &value));
    else
        patch_remove_item(target->patch, target->path, "env", index);
}

static void set_launcher(const struct target *target, bool is_wanted) {
    bool is_present = has_launcher(target->container);
    if (is_wanted && !is_present) {
        struct json_writer *word = patch_new_value(target->patch);
        json_write_text(word, NULL, LAUNCHER_PROGRAM);
        patch_insert(target->patch, target->path, "command", 0, word);
    } else if (!is_wanted && is_present && cJSON_GetArraySize(json_get(target->container, "command")) > 1) {
        patch_remove_item(target->patch, target->path, "command", 0);
    }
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

void inject_container(const struct injection *injection, const struct container_plan *container) {
    enum treatment treatment = container->treatment;
    struct target target = {injection->patch, container->container, container->name, ""};
    snprintf(target.path, sizeof target.path, "%s/%s/%d", injection->spec_path,
             container->is_init ? "initContainers" : "containers", container->index);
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
        add_preload(&target);
    else
        withdraw_preload(&target);
    set_launcher(&target, treatment == TREAT_LAUNCHER);
}
