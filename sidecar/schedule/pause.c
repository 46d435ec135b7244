#include "sidecar/schedule/pause.h"

#include <errno.h>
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

bool pause_watch_check(struct pause_watch *watch) {
    if (!watched_file_changed(&watch->file))
        return watch->paused;
    AUTO(buffer_release) struct buffer text = {0};
    struct error err;
    if (file_read(watch->file.path, ANNOTATIONS_MAX_BYTES, &text, &err))
        watch->paused = pause_is_asked(buffer_text(&text));
    else if (err.code != ENOENT)
        watch->file.seen = false; /* so that it is tried again */
    return watch->paused;
}
