/* columns.h: lays out rows of text as aligned columns. Start from {0}. */
#pragma once

#include "common/buffer.h"

enum { COLUMNS_MAX = 12 };

struct columns {
    struct buffer cells; /* each ends in a tab, or in a line break if it is its row's last */
    int widths[COLUMNS_MAX];
};

/* `cells` ends with NULL. Control characters are shown as spaces. */
void columns_add_row(struct columns *columns, const char *const *cells);
/* An indented line that spans all columns. */
void columns_add_note(struct columns *columns, const char *text);
void columns_append(const struct columns *columns, struct buffer *out);
void columns_release(struct columns *columns);
