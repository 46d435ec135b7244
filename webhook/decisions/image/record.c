#include "webhook/decisions/image/record.h"

#include "webhook/decisions/text/words.h"

static const char *const part_names[] = {"none", "entrypoint", "entrypoint+cmd", NULL};

bool image_record_read(const char *lines, const char *container, struct image_record *out) {
    AUTO(release_memory) char *line = image_record_copy_line(lines, container);
    char *rest = line;
    const char *fields[RECORD_FIRST_WORD];
    for (int i = 0; i < RECORD_FIRST_WORD; i++) {
        fields[i] = image_record_take_field(&rest);
        if (!fields[i])
            return false;
    }
    int parts = words_find(part_names, span_of(fields[RECORD_PARTS]));
    if (parts < 0)
        return false;
    out->parts = (enum image_parts)parts;
    buffer_append_text(&out->image, fields[RECORD_IMAGE]);
    buffer_append_text(&out->preload, fields[RECORD_PRELOAD]);
    for (const char *word; parts != PARTS_NONE && (word = image_record_take_field(&rest));)
        image_record_add_word(out, word);
    return true;
}

/* A dollar is encoded too, so that the kubelet expands nothing in the variable. */
static void append_field(struct buffer *out, const char *text) {
    buffer_append_text(out, " ");
    for (;;) {
        size_t plain = strcspn(text, " \n%$");
        buffer_append(out, text, plain);
        if (!text[plain])
            return;
        buffer_printf(out, "%%%02X", text[plain]);
        text += plain + 1;
    }
}

void image_record_append(struct buffer *out, const char *container, const struct image_record *record) {
    out->failed |= image_record_has_failed(record);
    if (out->length)
        buffer_append_text(out, "\n");
    buffer_append_text(out, container);
    append_field(out, buffer_text(&record->image));
    append_field(out, part_names[record->parts]);
    append_field(out, buffer_text(&record->preload));
    for (const char *word = NULL; (word = image_record_next_word(record, word));)
        append_field(out, word);
}

void image_record_release(struct image_record *record) {
    buffer_release(&record->image);
    buffer_release(&record->preload);
    image_record_drop_words(record);
}

void image_record_add_word(struct image_record *record, const char *word) {
    record->word_count += buffer_append(&record->words, word, strlen(word) + 1);
}

void image_record_copy_words(struct image_record *to, const struct image_record *from) {
    image_record_drop_words(to);
    to->parts = from->parts;
    for (const char *word = NULL; (word = image_record_next_word(from, word));)
        image_record_add_word(to, word);
}

void image_record_drop_words(struct image_record *record) {
    buffer_release(&record->words);
    record->word_count = 0;
    record->parts = PARTS_NONE;
}

const char *image_record_next_word(const struct image_record *record, const char *previous) {
    size_t offset = previous ? (size_t)(previous - record->words.data) + strlen(previous) + 1 : 0;
    return offset < record->words.length ? record->words.data + offset : NULL;
}

bool image_record_has_same_words(const struct image_record *one, const struct image_record *other) {
    return one->words.length == other->words.length &&
           memcmp(buffer_text(&one->words), buffer_text(&other->words), one->words.length) == 0;
}
