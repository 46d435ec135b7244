/* source_lines.h: files, lines and inlined frames from one file's DWARF. Reading it is dear, so the code around each
 * address is remembered, and a profile that stays in known code reads nothing. */
#pragma once

#include "common/symbols/dwarf_reader.h"
#include "common/symbols/search.h"
#include "common/symbols/symbol_frame.h"

/* Start from {.file = FILE, .shared = FILE or NULL, .budget = BYTES}. */
struct source_lines {
    const struct elf_file *file, *shared;
    size_t budget;
    unsigned cpu_seconds;       /* for each reader, as in confined.h */
    struct error problem;       /* why lines are missing, to follow "its DWARF"; code 0 if none are */
    int64_t cpu_left, patience; /* for its readers, as in confined.h; the caller sets them for each batch */
    /* private */
    bool abandoned;
    uint64_t bad_units[DWARF_MAX_BAD_UNITS];
    size_t bad_unit_count;
    struct table spans, texts, scopes;
    struct buffer rows;
};

/* Gives the frames of the search's address at `index`, innermost first, reading ahead for those after it. They last
 * until the next call. The last frame's names are "" if the DWARF has only lines. 0 if it has nothing. */
size_t source_lines_find(struct source_lines *lines, const struct symbol_search *search, size_t index,
                         struct symbol_frame frames[SYMBOL_MAX_FRAMES]);
size_t source_lines_bytes(const struct source_lines *lines);
/* Frees what it remembers. It stays usable. */
void source_lines_forget(struct source_lines *lines);
