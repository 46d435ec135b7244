#include "webhook/decisions/inject/patch.h"

#include <errno.h>
#include <string.h>

enum { USUAL_VALUE_MAX_BYTES = 4096 }; /* a sidecar, with a CA in its settings */

static void fail(struct patch *patch, const char *path, const char *reason) {
    if (!patch->failed)
        error_set(&patch->error, EINVAL, "%.200s %s", path, reason);
    patch->failed = true;
}

/* Unescapes the pointer's next token into `token`, and returns what follows it. */
static const char *take_token(const char *pointer, char token[static PATCH_PATH_MAX_BYTES]) {
    for (pointer++; *pointer && *pointer != '/'; pointer++) {
        if (*pointer == '~') {
            pointer++;
            *token++ = *pointer == '1' ? '/' : '~';
        } else {
            *token++ = *pointer;
        }
    }
    *token = '\0';
    return pointer;
}

static cJSON *child_at(const cJSON *node, const char *token) {
    if (!cJSON_IsArray(node))
        return json_get(node, token);
    return *token >= '0' && *token <= '9' ? cJSON_GetArrayItem(node, (int)strtol(token, NULL, 10)) : NULL;
}

static cJSON *resolve(const struct patch *patch, const char *pointer, const char *end) {
    char token[PATCH_PATH_MAX_BYTES];
    cJSON *node = patch->document;
    while (node && pointer < end) {
        pointer = take_token(pointer, token);
        node = child_at(node, token);
    }
    return node;
}

static bool attach(cJSON *parent, const char *token, cJSON *value) {
    if (cJSON_IsObject(parent))
        return json_get(parent, token) ? cJSON_ReplaceItemInObjectCaseSensitive(parent, token, value)
                                       : cJSON_AddItemToObject(parent, token, value);
    if (cJSON_IsArray(parent) && strcmp(token, "-") == 0)
        return cJSON_AddItemToArray(parent, value);
    cJSON *successor = cJSON_IsArray(parent) ? child_at(parent, token) : NULL;
    if (!successor)
        return false;
    /* By hand, since Debian's cJSON_InsertItemInArray refuses any place but the first. */
    value->next = successor;
    value->prev = successor->prev;
    if (successor == parent->child)
        parent->child = value;
    else
        successor->prev->next = value;
    successor->prev = value;
    return true;
}

static bool apply_add(cJSON *parent, const char *token, const char *value) {
    cJSON *node = cJSON_Parse(value);
    if (node && attach(parent, token, node))
        return true;
    cJSON_Delete(node);
    return false;
}

static bool apply_remove(cJSON *parent, const char *token) {
    cJSON *node = child_at(parent, token);
    if (!node)
        return false;
    cJSON_Delete(cJSON_DetachItemViaPointer(parent, node));
    return true;
}

/* Applies and writes one operation: an add of the JSON text `value`, or with no value a remove. */
static void operate(struct patch *patch, const char *path, const char *value) {
    if (patch->failed)
        return;
    char token[PATCH_PATH_MAX_BYTES];
    const char *last = strrchr(path, '/');
    take_token(last, token);
    cJSON *parent = resolve(patch, path, last);
    bool is_applied = value ? apply_add(parent, token, value) : apply_remove(parent, token);
    if (!is_applied) {
        fail(patch, path, "cannot be changed");
        return;
    }
    struct json_writer json = {.out = &patch->operations, .needs_comma = patch->operations.length > 0};
    json_begin_object(&json, NULL);
    json_write_text(&json, "op", value ? "add" : "remove");
    json_write_text(&json, "path", path);
    if (value)
        json_write_json(&json, "value", value);
    json_end_object(&json);
    if (patch->operations.failed)
        fail(patch, path, "cannot be changed: out of memory");
}

static bool join(struct patch *patch, const char *parent, const char *key, char path[static PATCH_PATH_MAX_BYTES]) {
    enum { ROOM_FOR_INDEX = 16 };
    if (strlen(parent) + 2 * strlen(key) + ROOM_FOR_INDEX >= PATCH_PATH_MAX_BYTES) {
        fail(patch, key, "is too long a key");
        return false;
    }
    char *at = stpcpy(stpcpy(path, parent), "/");
    for (; *key; key++) {
        if (*key == '~')
            at = stpcpy(at, "~0");
        else if (*key == '/')
            at = stpcpy(at, "~1");
        else
            *at++ = *key;
    }
    *at = '\0';
    return !patch->failed;
}

static bool is_absent(const cJSON *node) {
    return !node || cJSON_IsNull(node);
}

/* Returns the object at `pointer`, making it and its parents if they are absent. */
static cJSON *make_object(struct patch *patch, const char *pointer) {
    const char *end = pointer + strlen(pointer);
    cJSON *node = resolve(patch, pointer, end);
    if (is_absent(node) && *pointer) {
        char parent[PATCH_PATH_MAX_BYTES];
        *(char *)mempcpy(parent, pointer, (size_t)(strrchr(pointer, '/') - pointer)) = '\0';
        make_object(patch, parent);
        operate(patch, pointer, "{}");
        node = resolve(patch, pointer, end);
    }
    if (!cJSON_IsObject(node))
        fail(patch, pointer, "is not an object");
    return node;
}

static bool has_value(const cJSON *node, const char *value) {
    AUTO(release_json) cJSON *wanted = node ? cJSON_Parse(value) : NULL;
    return wanted && cJSON_Compare(node, wanted, true);
}

struct json_writer *patch_new_value(struct patch *patch) {
    buffer_clear(&patch->value_text);
    buffer_reserve(&patch->value_text, USUAL_VALUE_MAX_BYTES);
    patch->value = (struct json_writer){.out = &patch->value_text};
    return &patch->value;
}

void patch_set(struct patch *patch, const char *parent, const char *key, const struct json_writer *value) {
    const char *text = patch_text(patch, value->out);
    char path[PATCH_PATH_MAX_BYTES];
    if (join(patch, parent, key, path) && !has_value(json_get(make_object(patch, parent), key), text))
        operate(patch, path, text);
}

void patch_set_text(struct patch *patch, const char *parent, const char *key, const char *text) {
    struct json_writer *value = patch_new_value(patch);
    json_write_text(value, NULL, text);
    patch_set(patch, parent, key, value);
}

/* `items` is JSON text, with its commas. */
static void append_list(struct buffer *out, const struct buffer *items) {
    struct json_writer json = {.out = out};
    buffer_reserve(out, items->length + strlen("[]"));
    json_begin_array(&json, NULL);
    buffer_append(out, items->data, items->length);
    json_end_array(&json);
}

void patch_insert(struct patch *patch, const char *parent, const char *key, int index,
                  const struct json_writer *value) {
    const char *text = patch_text(patch, value->out);
    char path[PATCH_PATH_MAX_BYTES];
    if (!join(patch, parent, key, path))
        return;
    const cJSON *list = json_get(make_object(patch, parent), key);
    if (is_absent(list)) {
        AUTO(buffer_release) struct buffer list_of_one = {0};
        append_list(&list_of_one, value->out);
        operate(patch, path, patch_text(patch, &list_of_one));
    } else if (!cJSON_IsArray(list)) {
        fail(patch, path, "is not a list");
    } else {
        size_t length = strlen(path);
        if (index == PATCH_APPEND || !cJSON_GetArrayItem(list, index))
            memcpy(path + length, "/-", sizeof "/-");
        else
            snprintf(path + length, sizeof path - length, "/%d", index);
        operate(patch, path, text);
    }
}

void patch_remove(struct patch *patch, const char *parent, const char *key) {
    char path[PATCH_PATH_MAX_BYTES];
    if (join(patch, parent, key, path) && resolve(patch, path, path + strlen(path)))
        operate(patch, path, NULL);
}

void patch_remove_item(struct patch *patch, const char *parent, const char *key, int index) {
    char list[PATCH_PATH_MAX_BYTES], number[16];
    snprintf(list, sizeof list, "%s/%s", parent, key);
    snprintf(number, sizeof number, "%d", index);
    patch_remove(patch, list, number);
}

const char *patch_text(struct patch *patch, const struct buffer *text) {
    if (text->failed)
        fail(patch, "the patch", "ran out of memory");
    return buffer_text(text);
}

void patch_append_json(const struct patch *patch, struct buffer *out) {
    append_list(out, &patch->operations);
}

void patch_release(struct patch *patch) {
    buffer_release(&patch->operations);
    buffer_release(&patch->value_text);
}
