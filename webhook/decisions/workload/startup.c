#include "webhook/decisions/workload/startup.h"

#include "common/yaml/yaml.h"
#include "contract/pod.h"
#include "webhook/decisions/image/reading.h"
#include "webhook/decisions/text/words.h"
#include "webhook/decisions/workload/containers.h"
#include "webhook/decisions/workload/preload_list.h"

static const cJSON *word_list(const cJSON *container, const char *key) {
    const cJSON *list = json_get(container, key);
    return cJSON_IsArray(list) ? list : NULL;
}

const char *container_word(const cJSON *container, int index) {
    const cJSON *command = word_list(container, "command");
    const cJSON *word = cJSON_GetArrayItem(command, index)
                            ?: cJSON_GetArrayItem(word_list(container, "args"), index - cJSON_GetArraySize(command));
    return word ? yaml_scalar_text(word) ?: "" : NULL;
}

void append_unexpandable(struct buffer *out, const char *text) {
    for (const char *dollar; (dollar = strchr(text, '$')); text = dollar + 1) {
        buffer_append(out, text, (size_t)(dollar + 1 - text));
        buffer_append_text(out, "$");
    }
    buffer_append_text(out, text);
}

/* Returns the list's length. */
static int look_for_launcher(const cJSON *list, int first_index, struct startup *out) {
    int index = first_index;
    const cJSON *item;
    cJSON_ArrayForEach (item, list) {
        const char *word = cJSON_GetStringValue(item) ?: "";
        if (out->launcher == LAUNCHER_ABSENT && text_is(word, LAUNCHER_PROGRAM)) {
            out->launcher = index == 0 && out->command_count ? LAUNCHER_IN_FRONT : LAUNCHER_WRAPPED;
            out->launcher_index = index;
        } else if (out->launcher == LAUNCHER_ABSENT && strstr(word, LAUNCHER_PROGRAM)) {
            out->launcher = LAUNCHER_IN_SCRIPT;
        }
        index++;
    }
    return index - first_index;
}

static bool has_recorded_words(const struct startup *startup, const cJSON *container) {
    bool is_a_word = startup->launcher == LAUNCHER_IN_FRONT || startup->launcher == LAUNCHER_WRAPPED;
    if (!is_a_word || startup->taken.word_count > IMAGE_MAX_WORDS)
        return false;
    int index = startup->launcher_index;
    AUTO(buffer_release) struct buffer written = {0};
    for (const char *word = NULL; (word = image_record_next_word(&startup->taken, word));) {
        buffer_clear(&written);
        append_unexpandable(&written, word);
        if (!text_is(container_word(container, ++index), buffer_text(&written)))
            return false;
    }
    return true;
}

static const char *variable_text(const cJSON *container, const char *name) {
    return json_text(find_variable(container, name, NULL), "value", "");
}

static bool has_recorded_libraries(const struct startup *startup, const cJSON *container) {
    AUTO(buffer_release) struct buffer written = {0};
    append_unexpandable(&written, buffer_text(&startup->taken.preload));
    return startup->taken.preload.length <= IMAGE_PRELOAD_MAX_BYTES &&
           preload_list_is_within(buffer_text(&written), variable_text(container, PRELOAD_VARIABLE));
}

static void read_record(const cJSON *spec, const cJSON *container, struct startup *out) {
    /* The container's own record names it as it was called then. */
    const char *own = variable_text(container, IMAGE_RECORD_VARIABLE);
    AUTO(release_memory) char *name = strndup(own, strcspn(own, " "));
    bool has_own = name && image_record_read(own, name, &out->taken);
    /* `kubectl debug --env` replaces all of a container's variables, so the sidecar has every record too. */
    if (!has_own && out->launcher != LAUNCHER_ABSENT)
        image_record_read(variable_text(find_sidecar(spec, NULL), IMAGE_RECORD_VARIABLE),
                          json_text(container, "name", ""), &out->taken);
    if (!has_own || !has_recorded_libraries(out, container))
        buffer_clear(&out->taken.preload);
    if (!has_recorded_words(out, container))
        image_record_drop_words(&out->taken);
}

void startup_read(const cJSON *spec, const cJSON *container, struct startup *out) {
    const cJSON *command = word_list(container, "command");
    out->command_count = cJSON_GetArraySize(command);
    look_for_launcher(command, 0, out);
    out->args_count = look_for_launcher(word_list(container, "args"), out->command_count, out);
    out->has_record = find_variable(container, IMAGE_RECORD_VARIABLE, NULL);
    if (!out->has_record && out->launcher == LAUNCHER_ABSENT)
        return;
    read_record(spec, container, out);
    out->is_stale = !image_record_is_empty(&out->taken) &&
                    !text_is(json_text(container, "image", ""), buffer_text(&out->taken.image));
}

void startup_release(struct startup *startup) {
    image_record_release(&startup->taken);
}

bool startup_is_command_ours(const struct startup *startup) {
    return startup->taken.parts != PARTS_NONE && startup->launcher == LAUNCHER_IN_FRONT &&
           startup->command_count == 1 + startup->taken.word_count;
}

enum image_parts startup_parts_needed(const struct startup *startup) {
    bool has_no_command = !startup->command_count && startup->launcher == LAUNCHER_ABSENT;
    if (has_no_command || startup_is_command_ours(startup))
        return startup->args_count ? PARTS_ENTRYPOINT : PARTS_ENTRYPOINT_AND_CMD;
    return startup->taken.parts; /* a wrapper's words hide whether the author gave any args */
}

bool startup_sets_preload(const struct startup *startup, const cJSON *container) {
    const cJSON *entry = find_variable(container, PRELOAD_VARIABLE, NULL);
    if (!entry)
        return false;
    const char *libraries = json_text(entry, "value", "");
    AUTO(buffer_release) struct buffer ours = {0};
    startup_append_our_libraries(&ours, startup);
    return preload_list_is_empty(libraries) || !preload_list_is_within(libraries, buffer_text(&ours)) ||
           find_variable(container, EMPTY_PRELOAD_VARIABLE, NULL);
}

void startup_append_our_libraries(struct buffer *out, const struct startup *startup) {
    buffer_append_text(out, AGENT_LIBRARY ":");
    append_unexpandable(out, buffer_text(&startup->taken.preload));
}
