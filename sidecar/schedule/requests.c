#include "sidecar/schedule/requests.h"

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

/* Go's quoting. Escaped white space becomes a space; other escapes stay as they are, but for a quote's. */
static void copy_value(const char *annotations, enum annotation annotation, char *out, size_t size) {
    const char *at = find_value(annotations, annotation_key(annotation)) ?: "";
    size_t length = 0;
    for (; *at && *at != '"' && *at != '\n' && length < size - 1; at++) {
        bool is_escape = at[0] == '\\' && at[1] && strchr("nrt\"\\", at[1]);
        at += is_escape;
        out[length] = *at;
        if (is_escape && strchr("nrt", *at))
            out[length] = ' ';
        length++;
    }
    out[length] = '\0';
    if (length == size - 1) /* the cut may be within a character */
        for (char *byte = out; *byte; byte++)
            if (*byte & 0x80)
                *byte = '?';
}

struct pod_requests pod_requests_read(const char *annotations) {
    struct pod_requests requests = {0};
    char word[32];
    copy_value(annotations, ANNOTATION_PAUSED, word, sizeof word);
    bool paused = false;
    requests.paused = flag_parse(word, &paused) && paused;
    copy_value(annotations, ANNOTATION_CAPTURE, requests.capture, sizeof requests.capture);
    return requests;
}

const struct pod_requests *request_watch_check(struct request_watch *watch) {
    if (!watched_file_changed(&watch->file))
        return &watch->requests;
    AUTO(buffer_release) struct buffer text = {0};
    struct error err;
    if (file_read(watch->file.path, ANNOTATIONS_MAX_BYTES, &text, &err))
        watch->requests = pod_requests_read(buffer_text(&text));
    else if (err.code != ENOENT)
        watch->file.seen = false; /* so that it is tried again */
    return &watch->requests;
}
