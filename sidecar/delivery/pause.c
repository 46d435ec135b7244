#include "sidecar/delivery/pause.h"

#include <string.h>

#include "common/file.h"
#include "common/flag.h"

bool pause_is_asked(const char *annotations) {
    static const char key[] = "podprof.dev/paused=\"";
    const char *line = annotations;
    while ((line = strstr(line, key)) && line != annotations && line[-1] != '\n')
        line++;
    if (!line)
        return false;
    const char *value = line + strlen(key);
    char word[32];
    snprintf(word, sizeof word, "%.*s", (int)strcspn(value, "\"\\\n"), value); /* an escape starts white space */
    bool paused = false;
    return flag_parse(word, &paused) && paused;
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
