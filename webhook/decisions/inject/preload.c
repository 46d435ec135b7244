/* The agent in a container's LD_PRELOAD, beside the libraries of the pod or of its image. */
#include "common/yaml/yaml.h"
#include "contract/pod.h"
#include "webhook/decisions/inject/steps.h"
#include "webhook/decisions/workload/containers.h"
#include "webhook/decisions/workload/preload_list.h"

static bool is_first_preload(const struct target *target, const cJSON *entry) {
    return named_item(json_get(target->container, "env"), PRELOAD_VARIABLE, NULL) == entry;
}

/* The user's entry stays, and a second one of the same name extends it. An optional one may be undefined, and would
 * then stay in ours as literal text, so an empty one goes before it. */
static void extend_reference(const struct target *target, const cJSON *entry, int index) {
    const cJSON *source = json_get(entry, "valueFrom")->child;
    inject_new_variable(target->patch, target->path, index + 1, PRELOAD_VARIABLE,
                        AGENT_LIBRARY ":$(" PRELOAD_VARIABLE ")");
    if (json_flag(source, "optional", false) && is_first_preload(target, entry))
        inject_new_variable(target->patch, target->path, index, PRELOAD_VARIABLE, "");
}

void inject_preload(const struct target *target, const char *from_image) {
    int index = 0;
    const cJSON *entry = find_variable(target->container, PRELOAD_VARIABLE, &index);
    if (has_value_from(entry)) {
        extend_reference(target, entry, index);
        return;
    }
    const char *libraries = yaml_scalar_text(json_get(entry, "value")) ?: "";
    const char *from_earlier_image = buffer_text(&target->before.taken.preload);
    bool was_emptied = entry && preload_list_is_empty(libraries);
    AUTO(buffer_release) struct buffer value = {0};
    if (!text_is(from_image, from_earlier_image)) {
        AUTO(buffer_release) struct buffer old = {0};
        AUTO(buffer_release) struct buffer new = {0};
        append_unexpandable(&old, from_earlier_image);
        append_unexpandable(&new, from_image);
        preload_list_append_exchanged(&value, libraries, patch_text(target->patch, &old),
                                      patch_text(target->patch, &new));
    } else if (preload_list_has(libraries, AGENT_LIBRARY)) {
        return;
    } else {
        preload_list_append_with_agent(&value, libraries, AGENT_LIBRARY);
    }
    if (entry)
        inject_variable(target->patch, target->path, target->container, PRELOAD_VARIABLE,
                        patch_text(target->patch, &value));
    else
        inject_new_variable(target->patch, target->path, PATCH_APPEND, PRELOAD_VARIABLE,
                            patch_text(target->patch, &value));
    if (was_emptied)
        inject_variable(target->patch, target->path, target->container, EMPTY_PRELOAD_VARIABLE, "1");
}

void inject_withdraw_preload(const struct target *target) {
    int index = 0;
    const cJSON *entry = find_variable(target->container, PRELOAD_VARIABLE, &index);
    const char *libraries = json_text(entry, "value", "");
    if (!preload_list_has(libraries, AGENT_LIBRARY))
        return;
    AUTO(buffer_release) struct buffer ours = {0};
    AUTO(buffer_release) struct buffer rest = {0};
    startup_append_our_libraries(&ours, &target->before);
    preload_list_append_without(&rest, libraries, patch_text(target->patch, &ours));
    /* Its removal would let an earlier entry count, or an image's value that the pod had hidden. */
    bool hides_another =
        !is_first_preload(target, entry) || find_variable(target->container, EMPTY_PRELOAD_VARIABLE, NULL);
    if (rest.length || hides_another)
        inject_variable(target->patch, target->path, target->container, PRELOAD_VARIABLE,
                        patch_text(target->patch, &rest));
    else
        patch_remove_item(target->patch, target->path, "env", index);
    inject_remove_variable(target->patch, target->path, target->container, EMPTY_PRELOAD_VARIABLE);
}
