#include "sidecar/source_maps/map_comment.h"

#include <string.h>
#include <sys/param.h>

#include "common/base64.h"

static const char marker[] = "# sourceMappingURL=";

/* The comment's start and its end may each be in a block that is not all base64. */
enum { STEP = STREAM_BLOCK - sizeof marker, BLOCKS_OF_CODE = 2 };

static const char *last_marker(const char *text, size_t length) {
    const char *last = NULL;
    for (const char *at = text; (at = memmem(at, (size_t)(text + length - at), marker, strlen(marker))); at++)
        last = at;
    return last;
}

static void read_url(struct extent script, uint32_t position, struct effort *effort, struct map_comment *comment) {
    static const char data[] = "data:", base64[] = ";base64,";
    struct stream stream;
    char *url = comment->url;
    stream_open(&stream, script, position, effort);
    url[stream_read(&stream, url, sizeof comment->url - 1)] = '\0';
    url[strcspn(url, " \t\r\n*")] = '\0';
    const char *encoding = strncmp(url, data, strlen(data)) == 0 ? strstr(url, base64) : NULL;
    if (!url[0] || strpbrk(url, "\"'`")) /* in a string of a program that writes such comments */
        return;
    comment->kind = encoding ? COMMENT_INLINE : COMMENT_URL;
    if (encoding)
        comment->map = (struct extent){script.fd, position + (encoding - url) + strlen(base64), script.end, true};
}

void map_comment_find(struct extent script, bool may_go_far, struct effort *effort, struct map_comment *comment) {
    comment->kind = COMMENT_NONE;
    for (uint32_t start = script.end, code_blocks = 0; start && code_blocks < BLOCKS_OF_CODE && !effort->failure;) {
        char text[STREAM_BLOCK + 1];
        struct stream stream;
        start -= MIN(start, STEP);
        stream_open(&stream, script, start, effort);
        size_t length = stream_read(&stream, text, STREAM_BLOCK);
        text[length] = '\0';
        const char *found = last_marker(text, length);
        if (found) {
            read_url(script, start + (found - text) + strlen(marker), effort, comment);
            return;
        }
        bool is_base64 = strspn(text, BASE64_DIGITS "=") == length;
        if (is_base64 && !may_go_far) {
            comment->kind = COMMENT_FAR;
            return;
        }
        code_blocks += !is_base64;
    }
}
