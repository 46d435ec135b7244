/* elf_file.h: bounds-checked reads of an untrusted ELF file. libelf would either map it, and fault when it shrinks,
 * or load whole sections; this keeps only the places of the few sections that naming needs. */
#pragma once

#include <elf.h>
#include <stdint.h>
#include <sys/stat.h>

#include "common/binary/source.h"
#include "common/error.h"

enum { ELF_MAX_SEGMENTS = 16, ELF_MAX_BUILD_ID = 64 };

enum elf_part {
    ELF_SYMTAB,
    ELF_STRTAB,
    ELF_DYNSYM,
    ELF_DYNSTR,
    ELF_PLT,
    ELF_PLT_SEC,
    ELF_PLT_GOT,
    ELF_RELA_PLT,
    ELF_RELA_DYN,
    ELF_EH_FRAME,
    ELF_EH_FRAME_HDR,
    ELF_MINI_DEBUG,
    ELF_DEBUG_LINK,
    ELF_DEBUG_ALT_LINK,
    ELF_DEBUG_INFO,
    ELF_PART_COUNT
};

/* A size of 0 means that the file has no such part. */
struct elf_span {
    uint64_t offset, size, address, entry_size;
};

struct elf_file {
    int fd;             /* owned; -1 for an image in memory */
    const void *memory; /* borrowed */
    uint64_t size;
    struct stat status;
    uint16_t machine;
    bool has_sections;
    bool damaged;            /* a header points outside the file */
    uint64_t dwarf_inflated; /* the full size of the compressed sections that serve lines */
    struct elf_span parts[ELF_PART_COUNT];
    struct elf_span segments[ELF_MAX_SEGMENTS];
    size_t segment_count;
    struct elf_span dynamic; /* the loader's table; it may lie outside the file */
    char build_id[2 * ELF_MAX_BUILD_ID + 1];
};

#define ELF_FILE_NONE ((struct elf_file){.fd = -1})

/* Takes `fd`, even on failure. */
MUST_USE bool elf_file_open(struct elf_file *file, int fd, struct error *err);
MUST_USE bool elf_file_open_memory(struct elf_file *file, const void *bytes, size_t size, struct error *err);
void elf_file_close(struct elf_file *file);
/* Whether its size or its time of writing is no longer what it was when opened. */
bool elf_file_changed(const struct elf_file *file);

/* All of the bytes, or false. */
MUST_USE bool elf_file_read(const struct elf_file *file, uint64_t offset, void *out, size_t size);
/* The same, for the readers of common/binary. Borrows `file`. */
struct binary_source elf_file_source(const struct elf_file *file);
/* The string at `index` of a table, cut to fit; "" if it lies outside. */
void elf_file_string(const struct elf_file *file, const struct elf_span *table, uint64_t index, char *out, size_t size);
/* The name that a library gives itself, cut to fit; or "". */
void elf_file_soname(const struct elf_file *file, char *out, size_t size);
/* The loaded segment that holds an address, or NULL. */
const struct elf_span *elf_file_segment_at(const struct elf_file *file, uint64_t address);
/* Where in the file an address is loaded from. */
MUST_USE bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset);

/* Whether a section is among the DWARF that lines and inlined frames come from. */
bool elf_section_serves_lines(const char *name);

/* Makes many small reads cheap. Start from {.file = FILE}. */
enum { ELF_READER_BLOCKS = 16, ELF_READER_BLOCK_BYTES = 1024 };
struct elf_reader {
    const struct elf_file *file;
    uint64_t tags[ELF_READER_BLOCKS]; /* a block's number plus one */
    unsigned char blocks[ELF_READER_BLOCKS][ELF_READER_BLOCK_BYTES];
};
MUST_USE bool elf_reader_read(struct elf_reader *reader, uint64_t offset, void *out, size_t size);
/* Borrows `reader`. */
struct binary_source elf_reader_source(struct elf_reader *reader);
