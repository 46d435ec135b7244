#include "sidecar/schedule/pause.h"

#include <errno.h>
#include <string.h>

#include "common/file.h"
#include "common/flag.h"
#include "contract/annotations.h"

/* Gives what follows the opening quote, or NULL. */
static const char *find_value(const char *annotations, const char *key) {
    size_t length = strlen(key);
    for (const char *line = annotations; *line; line += *line == '\n') {
        if (strncmp(line, key, length) == 0 && strncmp(line + length, "=\"", 2) == 0)
            return line + length + 2;
        line = strchrnul(line, '\n');
    }
    return NULL;
}

bool pause_is_asked(const char *annotations) {
    const char *value = find_value(annotations, annotation_key(ANNOTATION_PAUSED));
    if (!value)
        return false;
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
