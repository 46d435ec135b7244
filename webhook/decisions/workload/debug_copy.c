#include "webhook/decisions/workload/debug_copy.h"

#define DEBUGGER_PREFIX "debugger-"
enum { DEBUGGER_SUFFIX_LENGTH = 5 };

/* kubectl's other commands sign their own names, as kubectl-run. A priority is filled in by admission, so whoever
 * sends one has copied it from a live pod. */
static bool was_copied_by_kubectl(const cJSON *pod) {
    const cJSON *records = json_at(pod, "metadata", "managedFields"), *record;
    cJSON_ArrayForEach (record, records) {
        const char *manager = json_text(record, "manager", "");
        bool is_unsigned = words_find(WORDS("kubectl", "kubectl.exe", "kubectl-debug"), span_of(manager)) >= 0;
        if (is_unsigned && text_is(json_text(record, "operation", NULL), "Update") &&
            json_at(record, "fieldsV1", "f:spec", "f:priority"))
            return true;
    }
    return false;
}

/* For a kubectl whose program has another name. */
static bool has_debugger(const cJSON *spec) {
    const cJSON *containers = json_get(spec, "containers");
    const char *last = json_text(cJSON_GetArrayItem(containers, cJSON_GetArraySize(containers) - 1), "name", "");
    if (cJSON_GetArraySize(containers) < 2 || !text_starts_with(last, DEBUGGER_PREFIX))
        return false;
    const char *suffix = last + strlen(DEBUGGER_PREFIX);
    return strlen(suffix) == DEBUGGER_SUFFIX_LENGTH && strspn(suffix, GENERATED_ALPHABET) == DEBUGGER_SUFFIX_LENGTH;
}

bool is_debug_copy(const struct subject *subject) {
    return subject->is_pod && !subject->controller &&
           (was_copied_by_kubectl(subject->object) || has_debugger(subject->spec));
}
