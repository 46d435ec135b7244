#include "contract/profile_types.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

static const struct {
    const char *name, *api_name;
    int api_number;
    bool is_snapshot;
} types[PROFILE_TYPE_COUNT] = {
    [PROFILE_CPU] = {"cpu", "CPU", 1},
    [PROFILE_WALL] = {"wall", "WALL", 2},
    [PROFILE_HEAP] = {"heap", "HEAP", 3, .is_snapshot = true},
    [PROFILE_ALLOC] = {"alloc", "HEAP_ALLOC", 7},
    [PROFILE_CONTENTION] = {"contention", "CONTENTION", 5},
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

const char *profile_types_write_phrase(char out[static PROFILE_TYPES_PHRASE_SIZE], const char *separator,
                                       const char *last_separator) {
    snprintf(out, PROFILE_TYPES_PHRASE_SIZE, "%s", types[0].name);
    for (enum profile_type type = 1; type < PROFILE_TYPE_COUNT; type++) {
        size_t length = strlen(out);
        snprintf(out + length, PROFILE_TYPES_PHRASE_SIZE - length, "%s%s",
                 type == PROFILE_TYPE_COUNT - 1 ? last_separator : separator, types[type].name);
    }
    return out;
}
