#include "contract/profile_types.h"

#include <string.h>
#include <strings.h>

static const struct {
    const char *name, *api_name;
    int api_number;
    bool is_snapshot;
} types[PROFILE_TYPE_COUNT] = {
    [PROFILE_CPU] = {"cpu", "CPU", 1, .is_snapshot = false},
    [PROFILE_WALL] = {"wall", "WALL", 2, .is_snapshot = false},
    [PROFILE_HEAP] = {"heap", "HEAP", 3, .is_snapshot = true},
    [PROFILE_ALLOC] = {"alloc", "HEAP_ALLOC", 7, .is_snapshot = false},
    [PROFILE_CONTENTION] = {"contention", "CONTENTION", 5, .is_snapshot = false},
    [PROFILE_THREADS] = {"threads", "THREADS", 4, .is_snapshot = true},
};

const char *profile_type_name(enum profile_type type) {
    return types[type].name;
}

const char *profile_type_api_name(enum profile_type type) {
    return types[type].api_name;
}

int profile_type_api_number(enum profile_type type) {
    return types[type].api_number;
}

bool profile_type_is_snapshot(enum profile_type type) {
    return types[type].is_snapshot;
}

static bool spells(const char *word, size_t length, const char *name) {
    return strncasecmp(word, name, length) == 0 && !name[length];
}

static bool find_word(const char *word, size_t length, enum profile_type *type) {
    for (enum profile_type each = 0; each < PROFILE_TYPE_COUNT; each++) {
        if (spells(word, length, types[each].name) || spells(word, length, types[each].api_name)) {
            *type = each;
            return true;
        }
    }
    return false;
}

bool profile_type_find(const char *name, enum profile_type *type) {
    return find_word(name, strlen(name), type);
}

struct profile_type_list profile_types_parse(const char *text) {
    static const char separators[] = ", \t\r\n";
    struct profile_type_list list = {0};
    for (const char *word = text + strspn(text, separators); *word; word += strspn(word, separators)) {
        size_t length = strcspn(word, separators);
        enum profile_type type;
        if (find_word(word, length, &type)) {
            list.types |= PROFILE_BIT(type);
        } else if (!list.unknown) {
            list.unknown = word;
            list.unknown_length = length;
        }
        word += length;
    }
    return list;
}

static const char *type_name_at(size_t index) {
    return index < PROFILE_TYPE_COUNT ? types[index].name : NULL;
}

struct phrase profile_types_phrase(const char *last_separator) {
    return phrase_of(type_name_at, last_separator);
}
