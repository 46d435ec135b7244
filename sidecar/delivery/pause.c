#include "sidecar/delivery/pause.h"

#include <string.h>

#include "common/file.h"

bool pause_is_asked(const char *annotations) {
    static const char key[] = "podprof.dev/paused=\"";
    static const char *const words[] = {"true", "yes", "on", "1", "enabled"};
    const char *line = annotations;
    while ((line = strstr(line, key)) && line != annotations && line[-1] != '\n')
        line++;
    if (!line)
        return false;
    const char *value = line + strlen(key);
    value += strspn(value, " ");
    size_t length = strcspn(value, " \"\\\n");
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (length == strlen(words[i]) && strncasecmp(value, words[i], length) == 0)
            return true;
    return false;
}

bool pause_watch_check(struct pause_watch *watch, const char *path) {
    struct stat now;
    if (stat(path, &now) != 0 ||
        (now.st_ino == watch->seen.st_ino && now.st_size == watch->seen.st_size &&
         now.st_mtim.tv_sec == watch->seen.st_mtim.tv_sec && now.st_mtim.tv_nsec == watch->seen.st_mtim.tv_nsec))
        return watch->paused;
    AUTO(buffer_release) struct buffer text = {0};
    if (file_read(path, ANNOTATIONS_MAX_BYTES, &text, &(struct error){0})) {
        watch->seen = now;
        watch->paused = pause_is_asked(buffer_text(&text));
    }
    return watch->paused;
}
