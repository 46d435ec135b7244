#include "sidecar/profiling/coverage/cgroup_place.h"

#include <stdio.h>
#include <string.h>

#define USUAL_MOUNT_POINT "/sys/fs/cgroup"

/* "/../../a/b" is 2 and "/a/b". "/" is 0 and "". */
struct split_path {
    unsigned ups;
    const char *down;
};

/* What follows `prefix`, if that is whole folders of `path`. Otherwise NULL. */
static const char *after_folders(const char *path, const char *prefix) {
    size_t length = strlen(prefix);
    return strncmp(path, prefix, length) == 0 && (!path[length] || path[length] == '/') ? path + length : NULL;
}

static struct split_path split(const char *path) {
    struct split_path parts = {.down = strcmp(path, "/") == 0 ? "" : path};
    for (const char *rest; (rest = after_folders(parts.down, "/..")); parts.down = rest)
        parts.ups++;
    return parts;
}

static bool lists_controller(const char *list, size_t length, enum cgroup_hierarchy hierarchy) {
    const char *controller = hierarchy == CGROUP_V1_CPU ? "cpuacct" : "memory";
    for (const char *word = list, *end = list + length; word < end; word += strcspn(word, ",") + 1)
        if (strcspn(word, ",:\n") == strlen(controller) && strncmp(word, controller, strlen(controller)) == 0)
            return true;
    return false;
}

bool cgroup_path_read(const char *text, enum cgroup_hierarchy hierarchy, char path[CGROUP_PATH_BYTES]) {
    for (const char *line = text, *end; (end = strchr(line, '\n')); line = end + 1) { /* "ID:CONTROLLERS:PATH" */
        const char *first = memchr(line, ':', (size_t)(end - line));
        const char *second = first ? memchr(first + 1, ':', (size_t)(end - first - 1)) : NULL;
        if (!second)
            return false;
        size_t list_length = (size_t)(second - first - 1);
        if (hierarchy == CGROUP_V2 ? list_length == 0 : lists_controller(first + 1, list_length, hierarchy))
            return second[1] == '/' &&
                   snprintf(path, CGROUP_PATH_BYTES, "%.*s", (int)(end - second - 1), second + 1) < CGROUP_PATH_BYTES;
    }
    return false;
}

bool cgroup_path_is_within(const char *path, const char *ancestor) {
    struct split_path inner = split(path), outer = split(ancestor);
    if (inner.ups == outer.ups)
        return after_folders(inner.down, outer.down);
    return inner.ups < outer.ups && !*outer.down;
}

bool cgroup_path_cut_to_container(char *path, const char *sidecar_path) {
    for (char *end = path + strlen(path) - strlen(split(path).down); *end;) {
        end = strchrnul(end + 1, '/');
        char cut = *end;
        *end = '\0';
        if (!cgroup_path_is_within(sidecar_path, path))
            return true;
        *end = cut;
    }
    return false;
}

/* A backslash, which systemd's names often have, is written "\134". */
static void unescape(char *text) {
    char *out = text;
    for (const char *in = text; *in; in++) {
        bool is_escape = *in == '\\' && strspn(in + 1, "01234567") >= 3;
        *out++ = (char)(is_escape ? (in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0') : *in);
        in += is_escape ? 3 : 0;
    }
    *out = '\0';
}

/* Takes "TYPE SOURCE OPTIONS". */
static bool is_hierarchy(const char *filesystem, enum cgroup_hierarchy hierarchy) {
    const char *type = hierarchy == CGROUP_V2 ? "cgroup2 " : "cgroup ", *last_space = strrchr(filesystem, ' ');
    return last_space && strncmp(filesystem, type, strlen(type)) == 0 &&
           (hierarchy == CGROUP_V2 || lists_controller(last_space + 1, strlen(last_space + 1), hierarchy));
}

bool cgroup_route_read(char *line, enum cgroup_hierarchy hierarchy, const char *container_path,
                       struct cgroup_route *route) {
    enum { ROOT = 3, MOUNT_POINT, FIELDS };
    const char *separator = strstr(line, " - ");
    if (!separator || !is_hierarchy(separator + strlen(" - "), hierarchy))
        return false;
    char *fields[FIELDS];
    for (size_t i = 0; i < FIELDS; i++)
        if (!(fields[i] = strsep(&line, " ")))
            return false;
    if (!after_folders(fields[MOUNT_POINT], USUAL_MOUNT_POINT) || strlen(fields[MOUNT_POINT]) >= CGROUP_PATH_BYTES)
        return false;
    unescape(fields[ROOT]);
    struct split_path root = split(fields[ROOT]), container = split(container_path);
    const char *rest;
    if (cgroup_path_is_within(fields[ROOT], container_path)) /* crun mounts a child, which holds every process */
        rest = "";
    else if (cgroup_path_is_within(container_path, fields[ROOT]))
        rest = container.down + strlen(root.down);
    else
        return false;
    route->unknown_levels = root.ups - container.ups;
    snprintf(route->mount_point, sizeof route->mount_point, "%s", fields[MOUNT_POINT]);
    snprintf(route->rest, sizeof route->rest, "%s", rest);
    return true;
}
