#include "agent/launcher/inits.h"

#include <stdbool.h>
#include <string.h>

static bool is_init(const char *path) {
    static const char *const NAMES[] = {"tini", "dumb-init", "catatonit", "docker-init"};
    const char *file = basename(path);
    for (size_t i = 0; i < sizeof NAMES / sizeof *NAMES; i++) {
        size_t length = strlen(NAMES[i]);
        if (strncmp(file, NAMES[i], length) == 0 && strchr("-_", file[length])) /* or nothing, or as in tini-static */
            return true;
    }
    return false;
}

/* In all of them, these take no value. */
static bool is_plain_option(const char *word) {
    return word[0] == '-' && word[1] && !word[1 + strspn(word + 1, "cgsvw")];
}

size_t init_command_position(char *const *words) {
    if (!is_init(words[0]))
        return 0;
    size_t at = 1;
    while (words[at] && is_plain_option(words[at]))
        at++;
    if (words[at] && words[at][0] != '-')
        return at;
    while (words[at] && words[at][0] == '-' && strcmp(words[at], "--") != 0)
        at++;
    return words[at] && strcmp(words[at], "--") == 0 && words[at + 1] ? at + 1 : 0;
}
