#include "contract/profile_types.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

static const struct {
    const char *name, *api_name;
} names[PROFILE_TYPE_COUNT] = {
    [PROFILE_CPU] = {"cpu", "CPU"},
    [PROFILE_WALL] = {"wall", "WALL"},
    [PROFILE_HEAP] = {"heap", "HEAP"},
    [PROFILE_ALLOC] = {"alloc", "HEAP_ALLOC"},
    [PROFILE_CONTENTION] = {"contention", "CONTENTION"},
    [PROFILE_THREADS] = {"threads", "THREADS"},
};

const char *profile_type_name(enum profile_type type) {
    return names[type].name;
}

const char *profile_type_api_name(enum profile_type type) {
    return names[type].api_name;
}

bool profile_type_find(const char *name, enum profile_type *type) {
    for (enum profile_type each = 0; each < PROFILE_TYPE_COUNT; each++) {
        if (strcasecmp(name, names[each].name) == 0 || strcasecmp(name, names[each].api_name) == 0) {
            *type = each;
            return true;
        }
    }
    return false;
}

bool profile_types_parse(const char *list, unsigned *types, struct error *err) {
    static const char separators[] = ", \t\r\n", choices[] = "cpu, wall, heap, alloc, contention, threads";
    unsigned found = 0;
    for (size_t length; *(list += strspn(list, separators)); list += length) {
        length = strcspn(list, separators);
        char name[32];
        snprintf(name, sizeof name, "%.*s", (int)length, list);
        enum profile_type type;
        if (!profile_type_find(name, &type))
            return error_set(err, EINVAL, "\"%s\" is not a profile type; choose from %s", name, choices);
        found |= PROFILE_BIT(type);
    }
    if (!found)
        return error_set(err, EINVAL, "no profile type is named; choose from %s", choices);
    *types = found;
    return true;
}

bool profile_type_is_snapshot(enum profile_type type) {
    return type == PROFILE_HEAP || type == PROFILE_THREADS;
}
