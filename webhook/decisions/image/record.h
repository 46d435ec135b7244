/* record.h: reads and writes the lines that contract/image_record.h describes. */
#pragma once

#include "common/buffer.h"
#include "contract/image_record.h"

/* A container with `args` does not get the image's CMD, and one with `command` gets neither. */
enum image_parts { PARTS_NONE, PARTS_ENTRYPOINT, PARTS_ENTRYPOINT_AND_CMD };

/* Start from {0}. The texts are as the image has them, with nothing escaped. */
struct image_record {
    struct buffer image, preload;
    enum image_parts parts;
    struct buffer words; /* each ends in a NUL */
    int word_count;
};

/* Reads the line for that container. False if there is none that can be read. */
bool image_record_read(const char *lines, const char *container, struct image_record *out);
/* Appends a line, after a line break if `out` has one already. */
void image_record_append(struct buffer *out, const char *container, const struct image_record *record);
void image_record_release(struct image_record *record);

void image_record_add_word(struct image_record *record, const char *word);
void image_record_copy_words(struct image_record *to, const struct image_record *from);
void image_record_drop_words(struct image_record *record);
/* The word after `previous`, or the first if that is NULL. NULL at the end. */
const char *image_record_next_word(const struct image_record *record, const char *previous);
bool image_record_has_same_words(const struct image_record *one, const struct image_record *other);

/* Whether nothing is taken from the image. */
static inline bool image_record_is_empty(const struct image_record *record) {
    return record->parts == PARTS_NONE && !record->preload.length;
}

static inline bool image_record_has_failed(const struct image_record *record) {
    return record->image.failed || record->preload.failed || record->words.failed;
}
