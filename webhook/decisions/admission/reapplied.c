#include "webhook/decisions/admission/reapplied.h"

#include "contract/pod.h"
#include "webhook/decisions/text/words.h"
#include "webhook/decisions/workload/containers.h"

static bool lacks_only_launcher(const cJSON *container, const cJSON *stored) {
    const cJSON *expected = cJSON_GetArrayItem(json_get(stored, "command"), 0);
    const cJSON *word = cJSON_GetArrayItem(json_get(container, "command"), 0);
    if (!word || !text_is(cJSON_GetStringValue(expected), LAUNCHER_PROGRAM))
        return false;
    for (expected = expected->next; word && cJSON_Compare(word, expected, true); word = word->next)
        expected = expected->next;
    return !word && !expected;
}

void reapplied_restore_launchers(const struct subject *pod, const struct subject *old, struct patch *patch) {
    for (const char *const *key = WORDS("containers", "initContainers"); *key; key++) {
        const cJSON *list = json_get(pod->spec, *key), *stored = json_get(old->spec, *key), *container;
        int index = -1;
        cJSON_ArrayForEach (container, list) {
            index++;
            if (!lacks_only_launcher(container, named_item(stored, json_text(container, "name", ""), NULL)))
                continue;
            char path[64];
            snprintf(path, sizeof path, "/spec/%s/%d", *key, index);
            struct json_writer *word = patch_new_value(patch);
            json_write_text(word, NULL, LAUNCHER_PROGRAM);
            patch_insert(patch, path, "command", 0, word);
        }
    }
}
