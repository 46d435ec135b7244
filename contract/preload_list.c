#include "contract/preload_list.h"

#include <string.h>

static bool is_separator(char letter) {
    return letter == ':' || letter == ' ';
}

static const char *skip_separators(const char *at) {
    while (is_separator(*at))
        at++;
    return at;
}

static const char *end_of(const char *library) {
    while (*library && !is_separator(*library))
        library++;
    return library;
}

const char *preload_list_find(const char *list, const char *ending) {
    size_t length = strlen(ending);
    for (const char *library = skip_separators(list); *library; library = skip_separators(end_of(library))) {
        const char *end = end_of(library);
        if ((size_t)(end - library) >= length && strncmp(end - length, ending, length) == 0)
            return library;
    }
    return NULL;
}

bool preload_list_is_sanitizer(const char *library) {
    static const char *const NAMES[] = {"libasan", "libtsan", "liblsan", "libhwasan", "libubsan", "libclang_rt."};
    const char *file = end_of(library);
    while (file > library && file[-1] != '/')
        file--;
    for (size_t i = 0; i < sizeof NAMES / sizeof *NAMES; i++)
        if (strncmp(file, NAMES[i], strlen(NAMES[i])) == 0)
            return true;
    return false;
}

static char *put(char *out, const char *text, size_t length) {
    memmove(out, text, length);
    out[length] = '\0';
    return out + length;
}

/* The agent goes first, or an allocator ahead of it would hide every allocation. A sanitizer exits unless it leads. */
void preload_list_add(char *out, const char *list, const char *agent) {
    if (!list) {
        put(out, agent, strlen(agent));
        return;
    }
    size_t ahead = 0;
    while (preload_list_is_sanitizer(skip_separators(list + ahead)))
        ahead = (size_t)(end_of(skip_separators(list + ahead)) - list);
    if (ahead)
        out = put(put(out, list, ahead), ":", 1);
    out = put(out, agent, strlen(agent));
    if (!ahead)
        out = put(out, ":", 1);
    put(out, list + ahead, strlen(list + ahead));
}

bool preload_list_remove(char *out, const char *list, const char *library) {
    const char *rest = end_of(library);
    if (library == list && !*rest)
        return false;
    if (library == list)
        rest++;
    size_t kept = library == list ? 0 : (size_t)(library - list) - 1;
    memmove(out, list, kept);
    put(out + kept, rest, strlen(rest));
    return true;
}
