#include "webhook/decisions/inject/patch.h"

#include <errno.h>
#include <string.h>

static void fail(struct patch *patch, const char *path, const char *reason) {
    if (!patch->failed)
        error_set(&patch->error, EINVAL, "%.200s %s", path, reason);
    patch->failed = true;
}

/* Unescapes the pointer's next token into `token`, and returns what follows it. */
static const char *take_token(const char *pointer, char token[static PATCH_PATH_MAX_BYTES]) {
    for (pointer++; *pointer && *pointer != '/'; pointer++)
        *token++ = *pointer == '~' ? (*++pointer == '1' ? '/' : '~') : *pointer;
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

/* Writes and applies one operation: an add, or with no value a remove. */
static void operate(struct patch *patch, const char *path, const char *value) {
    if (patch->failed)
        return;
    char token[PATCH_PATH_MAX_BYTES];
    const char *last = strrchr(path, '/');
    take_token(last, token);
    cJSON *parent = resolve(patch, path, last), *node = value ? cJSON_Parse(value) : child_at(parent, token);
    if (!node || (value && !attach(parent, token, node))) {
        cJSON_Delete(value ? node : NULL);
        fail(patch, path, "cannot be changed");
        return;
    }
    if (!value)
        cJSON_Delete(cJSON_DetachItemViaPointer(parent, node));
    struct buffer *out = &patch->operations;
    buffer_append_text(out, out->length ? ",{\"op\":\"" : "{\"op\":\"");
    buffer_append_text(out, value ? "add\",\"path\":" : "remove\",\"path\":");
    json_append_string(out, path, strlen(path));
    if (value && buffer_append_text(out, ",\"value\":"))
        buffer_append_text(out, value);
    if (!buffer_append_text(out, "}"))
        fail(patch, path, "cannot be changed: out of memory");
}

static bool join(struct patch *patch, const char *parent, const char *key, char path[static PATCH_PATH_MAX_BYTES]) {
    enum { ROOM_FOR_INDEX = 16 };
    if (strlen(parent) + 2 * strlen(key) + ROOM_FOR_INDEX >= PATCH_PATH_MAX_BYTES) {
        fail(patch, key, "is too long a key");
        return false;
    }
    char *at = stpcpy(stpcpy(path, parent), "/");
    for (; *key; key++)
        at = *key == '~' || *key == '/' ? stpcpy(at, *key == '~' ? "~0" : "~1") : mempcpy(at, key, 1);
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

void patch_set(struct patch *patch, const char *parent, const char *key, const char *value) {
    char path[PATCH_PATH_MAX_BYTES];
    if (join(patch, parent, key, path) && !has_value(json_get(make_object(patch, parent), key), value))
        operate(patch, path, value);
}

void patch_set_text(struct patch *patch, const char *parent, const char *key, const char *text) {
    AUTO(buffer_release) struct buffer value = {0};
    json_append_string(&value, text, strlen(text));
    patch_set(patch, parent, key, patch_value(patch, &value));
}

void patch_insert(struct patch *patch, const char *parent, const char *key, int index, const char *value) {
    char path[PATCH_PATH_MAX_BYTES];
    if (!join(patch, parent, key, path))
        return;
    const cJSON *list = json_get(make_object(patch, parent), key);
    if (is_absent(list)) {
        AUTO(buffer_release) struct buffer whole = {0};
        buffer_append_text(&whole, "[");
        buffer_append_text(&whole, value);
        buffer_append_text(&whole, "]");
        operate(patch, path, patch_value(patch, &whole));
    } else if (!cJSON_IsArray(list)) {
        fail(patch, path, "is not a list");
    } else {
        size_t length = strlen(path);
        if (index == PATCH_APPEND || !cJSON_GetArrayItem(list, index))
            memcpy(path + length, "/-", sizeof "/-");
        else
            snprintf(path + length, sizeof path - length, "/%d", index);
        operate(patch, path, value);
    }
}

void patch_remove(struct patch *patch, const char *parent, const char *key) {
    char path[PATCH_PATH_MAX_BYTES];
    if (join(patch, parent, key, path) && resolve(patch, path, path + strlen(path)))
        operate(patch, path, NULL);
}

const char *patch_value(struct patch *patch, const struct buffer *value) {
    if (value->failed)
        fail(patch, "the patch", "ran out of memory");
    return buffer_text(value);
}

void patch_release(struct patch *patch) {
    buffer_release(&patch->operations);
}
