#include "cli/columns.h"

#include <string.h>

static void add_cell(struct columns *columns, const char *text, char ending) {
    for (; *text; text++)
        buffer_append(&columns->cells, (unsigned char)*text < ' ' || *text == 0x7f ? " " : text, 1);
    buffer_append(&columns->cells, &ending, 1);
}

void columns_add_row(struct columns *columns, const char *const *cells) {
    for (size_t i = 0; i < COLUMNS_MAX && cells[i]; i++) {
        const char *text = *cells[i] ? cells[i] : "-";
        add_cell(columns, text, cells[i + 1] && i + 1 < COLUMNS_MAX ? '\t' : '\n');
        if ((int)strlen(text) > columns->widths[i])
            columns->widths[i] = (int)strlen(text);
    }
}

void columns_add_note(struct columns *columns, const char *text) {
    buffer_append_text(&columns->cells, "    ");
    add_cell(columns, text, '\n');
}

void columns_append(const struct columns *columns, struct buffer *out) {
    out->failed |= columns->cells.failed;
    size_t column = 0;
    for (const char *at = buffer_text(&columns->cells); *at && !out->failed;) {
        int length = (int)strcspn(at, "\t\n");
        bool is_last = at[length] == '\n';
        buffer_printf(out, "%-*.*s%s", is_last ? 0 : columns->widths[column], length, at, is_last ? "\n" : "  ");
        column = is_last ? 0 : column + 1;
        at += length + 1;
    }
}

void columns_release(struct columns *columns) {
    buffer_release(&columns->cells);
}
