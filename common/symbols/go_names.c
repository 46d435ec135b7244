#include "common/symbols/go_names.h"

#include <string.h>
#include <sys/param.h>

#include "common/utf8.h"

enum { TEXT_STEP = 64, MAX_TEXT = 1024 };

bool go_names_begin(struct go_names *names, struct go_table *known) {
    struct binary_source file = elf_reader_source(&names->reader);
    if (!known->function_count && !go_table_find(known, file))
        return false;
    names->table = *known;
    names->table.file = file;
    /* Reserved once, so that the frames' pointers hold. */
    return buffer_reserve(&names->texts, (size_t)2 * SYMBOL_MAX_FRAMES * (MAX_TEXT + 1));
}

static const char *read_text(struct go_names *names, uint64_t offset) {
    char *text = names->texts.data + names->texts.length;
    size_t length = 0;
    for (size_t step = TEXT_STEP; offset && step == TEXT_STEP && length < MAX_TEXT; length += step) {
        step = MIN(TEXT_STEP, names->reader.file->size - (offset + length));
        step = elf_reader_read(&names->reader, offset + length, text + length, step) ? strnlen(text + length, step) : 0;
    }
    text[length] = '\0';
    utf8_mend(text, length);
    names->texts.length += length + 1;
    return text;
}

size_t go_names_find(struct go_names *names, uint64_t address, struct symbol_frame frames[SYMBOL_MAX_FRAMES],
                     uint64_t *function_start) {
    struct go_function function;
    struct go_place places[SYMBOL_MAX_FRAMES];
    uint32_t frame_size;
    if (!go_table_function(&names->table, address, &function, &frame_size))
        return 0;
    size_t count = go_table_places(&names->table, &function, address, places, SYMBOL_MAX_FRAMES);
    buffer_clear(&names->texts);
    for (size_t i = 0; i < count; i++) {
        const char *name = read_text(names, places[i].name);
        if (!*name)
            return 0;
        frames[i] = (struct symbol_frame){name, name, read_text(names, places[i].file), places[i].line};
    }
    *function_start = function.entry;
    return count;
}

void go_names_end(struct go_names *names) {
    buffer_release(&names->texts);
}
