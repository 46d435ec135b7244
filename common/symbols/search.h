/* search.h: one batch of addresses on its way through the sources of names. Each source streams its table past the
 * sorted addresses, so the memory used depends on the batch and never on the file. */
#pragma once

#include "common/clock.h"
#include "common/symbols/elf_file.h"

/* Longer names are cut, and so are longer chains of inlined calls. */
enum { SYMBOL_MAX_NAME = 4096, SYMBOL_MAX_FRAMES = 64 };

/* Where a name is. `file` is NULL for none. */
struct symbol_name {
    const struct elf_file *file;
    uint32_t index;
    uint16_t table; /* an elf_part */
    uint16_t rank;  /* among aliases, lower is better; 0 until it is needed */
};

struct symbol_match {
    struct symbol_name name;
    uint64_t start, size;     /* of the function, named or not; size 0 if unknown */
    struct symbol_name label; /* the nearest symbol with no size at or before the address */
    uint64_t label_start;
    bool stub;
};

struct symbol_search {
    const uint64_t *addresses;
    struct symbol_match *matches;
    size_t count;
    int64_t deadline; /* on the thread's CPU clock */
    bool overran;
};

/* Reads the clock, and keeps the answer in `overran`. */
static inline bool search_overran(struct symbol_search *search) {
    if (!search->overran)
        search->overran = clock_read(CLOCK_THREAD_CPUTIME_ID) > search->deadline;
    return search->overran;
}

/* The index of the first address that is not below `address`. */
static inline size_t search_first_from(const struct symbol_search *search, uint64_t address) {
    size_t low = 0, high = search->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (search->addresses[middle] < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* `out` holds SYMBOL_MAX_NAME bytes. A version such as "@@GLIBC_2.2.5" is left off. */
void symbol_name_read(const struct symbol_name *name, char *out);

/* Matches the symbols that cover an address. `table` is ELF_SYMTAB or ELF_DYNSYM. */
void search_symbol_table(struct symbol_search *search, const struct elf_file *file, enum elf_part table);
/* Names the stubs of the procedure linkage table after what they lead to. */
void search_stubs(struct symbol_search *search, const struct elf_file *file);
/* Gives the bounds of the functions that are still nameless. */
void search_unwind_data(struct symbol_search *search, const struct elf_file *file);
/* Accepts a symbol with no size where the unwind data shows that it starts the address's function. */
void search_labels(struct symbol_search *search);
