#include "agent/launcher/inits.h"

#include <stdbool.h>
#include <string.h>

/* Or with a suffix, as in tini-static. */
static bool is_named(const char *path, const char *name) {
    const char *file = basename(path);
    return strncmp(file, name, strlen(name)) == 0 && strchr("-_", file[strlen(name)]);
}

static bool is_init(const char *path) {
    return is_named(path, "tini") || is_named(path, "dumb-init") || is_named(path, "catatonit") ||
           is_named(path, "docker-init");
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

size_t user_changer_command_position(char *const *words) {
    bool is_changer = is_named(words[0], "gosu") || is_named(words[0], "su-exec");
    return is_changer && words[1] && words[1][0] != '-' && words[2] ? 2 : 0;
}
