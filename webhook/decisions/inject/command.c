/* The launcher in a container's command, the image's words after it, and the record of those. */
#include "contract/annotations.h"
#include "webhook/decisions/inject/steps.h"
#include "webhook/decisions/workload/containers.h"

/* The list that holds a word, and its place there. */
static const char *locate_word(const struct target *target, int *index) {
    int command_count = cJSON_GetArraySize(json_get(target->container, "command"));
    if (*index < command_count)
        return "command";
    *index -= command_count;
    return "args";
}

static void remove_word(const struct target *target, int index) {
    const char *list = locate_word(target, &index);
    patch_remove_item(target->patch, target->path, list, index);
}

static void write_word(struct json_writer *json, const char *word) {
    AUTO(buffer_release) struct buffer escaped = {0};
    append_unexpandable(&escaped, word);
    json->out->failed |= escaped.failed;
    json_write_text(json, NULL, buffer_text(&escaped));
}

static void write_whole_command(const struct target *target, const struct image_record *taken) {
    struct json_writer *command = patch_new_value(target->patch);
    json_begin_array(command, NULL);
    json_write_text(command, NULL, LAUNCHER_PROGRAM);
    for (const char *word = NULL; (word = image_record_next_word(taken, word));)
        write_word(command, word);
    json_end_array(command);
    patch_set(target->patch, target->path, "command", command);
}

static void exchange_words(const struct target *target, const struct image_record *taken) {
    int index = target->before.launcher_index;
    for (int i = 0; i < target->before.taken.word_count; i++)
        remove_word(target, index + 1);
    const char *list = locate_word(target, &index);
    for (const char *word = NULL; (word = image_record_next_word(taken, word));) {
        struct json_writer *value = patch_new_value(target->patch);
        write_word(value, word);
        patch_insert(target->patch, target->path, list, ++index, value);
    }
}

static void add_launcher(const struct target *target, const struct image_record *taken) {
    const struct startup *before = &target->before;
    if (taken->parts != PARTS_NONE && (!before->command_count || startup_is_command_ours(before))) {
        write_whole_command(target, taken);
    } else if (before->launcher == LAUNCHER_ABSENT) {
        struct json_writer *word = patch_new_value(target->patch);
        json_write_text(word, NULL, LAUNCHER_PROGRAM);
        patch_insert(target->patch, target->path, "command", 0, word);
    } else if (!image_record_has_same_words(&before->taken, taken)) {
        exchange_words(target, taken);
    }
}

/* Behind a wrapper the image's words stay, or it would have nothing to run. */
static void remove_launcher(const struct target *target) {
    const struct startup *before = &target->before;
    bool has_successor = before->launcher == LAUNCHER_IN_FRONT
                             ? before->command_count > 1
                             : container_word(target->container, before->launcher_index + 1) != NULL;
    if (startup_is_command_ours(before))
        patch_remove(target->patch, target->path, "command");
    else if (has_successor && (before->launcher == LAUNCHER_IN_FRONT || before->launcher == LAUNCHER_WRAPPED))
        remove_word(target, before->launcher_index);
}

static void add_new_images_variable(const struct target *target) {
    char field[96];
    snprintf(field, sizeof field, "metadata.annotations['%s']", annotation_key(ANNOTATION_NEW_IMAGES));
    struct json_writer *entry = patch_new_value(target->patch);
    write_field_variable(entry, NEW_IMAGES_VARIABLE, field);
    patch_insert(target->patch, target->path, "env", PATCH_APPEND, entry);
}

static void write_record(const struct target *target, const struct launch *launch) {
    bool has_taken = !image_record_is_empty(&launch->taken), needs_news = has_taken && launch->has_launcher;
    if (!has_taken && !target->before.has_record)
        return;
    if (has_taken) {
        AUTO(buffer_release) struct buffer record = {0};
        image_record_append(&record, target->name, &launch->taken);
        inject_variable(target->patch, target->path, target->container, IMAGE_RECORD_VARIABLE,
                        patch_text(target->patch, &record));
    } else {
        inject_remove_variable(target->patch, target->path, target->container, IMAGE_RECORD_VARIABLE);
    }
    if (needs_news && !find_variable(target->container, NEW_IMAGES_VARIABLE, NULL))
        add_new_images_variable(target);
    else if (!needs_news)
        inject_remove_variable(target->patch, target->path, target->container, NEW_IMAGES_VARIABLE);
}

void inject_command(const struct target *target, const struct launch *launch) {
    if (launch->has_launcher)
        add_launcher(target, &launch->taken);
    else
        remove_launcher(target);
    write_record(target, launch);
}
