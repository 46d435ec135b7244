#include "common/symbols/rust_modules.h"

#include <ctype.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* A file's place: its crate, and its path from the folder of the crate's root. */
struct place {
    char crate[NAME_MAX + 1];
    const char *rest;
};

static bool ends_with(const char *text, const char *end) {
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

/* A unit is named "src/main.rs/@/shop.98b07c42-cgu.0", after its crate's root and name. An incremental build has only a
 * hash after the "@". */
static bool place_in_unit(const char *path, const char *unit, const char *folder, struct place *place) {
    const char *mark = strstr(unit, "/@/"), *crate = mark ? mark + strlen("/@/") : "";
    if (!mark || !strchr(crate, '.'))
        return false;
    char root[PATH_MAX];
    bool is_relative = unit[0] != '/' && path[0] == '/' && folder;
    snprintf(root, sizeof root, "%s%s%.*s", is_relative ? folder : "", is_relative ? "/" : "", (int)(mark - unit),
             unit);
    size_t folder_length = (size_t)(basename(root) - root);
    if (strncmp(path, root, folder_length) != 0 || strstr(path + folder_length, "/src/"))
        return false;
    snprintf(place->crate, sizeof place->crate, "%.*s", (int)strcspn(crate, "."), crate);
    place->rest = strcmp(path, root) == 0 ? "" : path + folder_length;
    return true;
}

/* Any other crate is in "NAME/src/" or, from a registry, "NAME-1.2.3/src/". */
static bool place_in_package(const char *path, struct place *place) {
    const char *source = NULL;
    for (const char *at = path; (at = strstr(at, "/src/")); at++)
        source = at;
    if (!source)
        return false;
    const char *slash = memrchr(path, '/', (size_t)(source - path)), *package = slash ? slash + 1 : path;
    snprintf(place->crate, sizeof place->crate, "%.*s", (int)(source - package), package);
    char *dot = strchr(place->crate, '.'),
         *version = dot ? memrchr(place->crate, '-', (size_t)(dot - place->crate)) : NULL;
    if (version)
        *version = '\0';
    place->rest = source + strlen("/src/");
    if (strcmp(place->rest, "lib.rs") == 0 || strcmp(place->rest, "main.rs") == 0)
        place->rest = "";
    return isalpha((unsigned char)place->crate[0]);
}

void rust_module_of_file(const char *path, const char *unit, const char *folder, char *out, size_t size) {
    struct place place;
    char module[PATH_MAX];
    out[0] = '\0';
    if (!ends_with(path, ".rs") || (!place_in_unit(path, unit, folder, &place) && !place_in_package(path, &place)))
        return;
    snprintf(module, sizeof module, "%s%s%s", place.crate, *place.rest ? "/" : "", place.rest);
    if (ends_with(module, "/mod.rs"))
        *strrchr(module, '/') = '\0';
    else if (*place.rest && ends_with(module, ".rs"))
        *strrchr(module, '.') = '\0';
    for (char *dash = module; (dash = strchr(dash, '-'));)
        *dash = '_';
    size_t length = 0;
    for (char *next = module, *part; length < size && (part = strsep(&next, "/"));)
        length += (size_t)snprintf(out + length, size - length, "%s::", part);
}
