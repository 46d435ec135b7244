#include "sidecar/source_maps/paths.h"

#include <ctype.h>
#include <string.h>

static bool has_scheme(const char *url) {
    size_t length = strspn(url, "abcdefghijklmnopqrstuvwxyz+-");
    return length && url[length] == ':';
}

static void add_steps(struct buffer *out, size_t root, const char *path, const char *end) {
    for (size_t length = 0; path < end && !out->failed; path += length + 1) {
        length = strcspn(path, "/");
        if (length == 2 && strncmp(path, "..", length) == 0) {
            char *slash = out->length > root ? memrchr(out->data + root, '/', out->length - root) : NULL;
            if (slash) {
                *slash = '\0';
                out->length = (size_t)(slash - out->data);
            }
        } else if (length > 1 || (length == 1 && *path != '.')) {
            buffer_printf(out, "/%.*s", (int)length, path);
        }
    }
}

void path_resolve(struct buffer *out, const char *base, const char *url) {
    static const char file_scheme[] = "file://";
    if (strncmp(url, file_scheme, strlen(file_scheme)) == 0)
        url += strlen(file_scheme);
    if (has_scheme(url)) {
        buffer_append_text(out, url);
        return;
    }
    size_t root = out->length;
    const char *folder_end = strrchr(base, '/');
    if (url[0] != '/' && folder_end)
        add_steps(out, root, base, folder_end);
    add_steps(out, root, url, url + strlen(url));
}

void path_from_url(char *url) {
    char *out = url;
    for (const char *at = url; *at && *at != '?' && *at != '#'; at++) {
        if (*at == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            *out++ = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 2;
        } else {
            *out++ = *at;
        }
    }
    *out = '\0';
}
