/* image_record.h: what the webhook copied from a container's image into its spec, so that it can be taken back.
 *
 *     CONTAINER IMAGE PARTS PRELOAD WORD...          app shop/cart:1.4.2 entrypoint+cmd /lib/libjemalloc.so /cart -v
 *
 * One space parts the fields, so a field may be empty. In them, %XX is a byte. PARTS says which of the image's words
 * follow the launcher in the command, and the WORDs are those.
 *
 * A pod's image can change, and its command and env cannot. So the webhook then writes a line of the same form in the
 * annotation `new-images`, which the kubelet puts in NEW_IMAGES_VARIABLE at each start. The launcher runs that line's
 * words in place of the record's, and its PRELOAD, unless empty, is the whole of the new LD_PRELOAD. */
#pragma once

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define IMAGE_RECORD_VARIABLE "PODPROF_FROM_IMAGE"
#define NEW_IMAGES_VARIABLE "PODPROF_NEW_IMAGES"
/* Says that the pod's own LD_PRELOAD was empty, and so was meant to hide the image's. */
#define EMPTY_PRELOAD_VARIABLE "PODPROF_EMPTY_PRELOAD"

enum image_record_field { RECORD_CONTAINER, RECORD_IMAGE, RECORD_PARTS, RECORD_PRELOAD, RECORD_FIRST_WORD };

/* A copy of the line for that container, which the caller frees; NULL if there is none. */
static inline char *image_record_copy_line(const char *lines, const char *container) {
    size_t length = strlen(container);
    for (const char *line = lines; *line; line += strcspn(line, "\n"), line += *line == '\n')
        if (strncmp(line, container, length) == 0 && line[length] == ' ')
            return strndup(line, strcspn(line, "\n"));
    return NULL;
}

/* Cuts the next field off *rest, and decodes it in place. NULL after the last. */
static inline char *image_record_take_field(char **rest) {
    char *field = strsep(rest, " "), *to = field;
    if (!field)
        return NULL;
    for (const char *from = field; *from; to++) {
        if (from[0] == '%' && isxdigit((unsigned char)from[1]) && isxdigit((unsigned char)from[2])) {
            *to = (char)strtol((char[]){from[1], from[2], '\0'}, NULL, 16);
            from += strlen("%XX");
        } else {
            *to = *from++;
        }
    }
    *to = '\0';
    return field;
}
