/* made_elf.h: a small ELF file with the given symbols, for cases that no linker would produce. */
#pragma once

#include <elf.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct made_symbol {
    const char *name; /* NULL ends a list */
    uint64_t start, size;
};

struct made_elf {
    Elf64_Ehdr header;
    Elf64_Shdr sections[3];
    Elf64_Sym symbols[64];
    char names[16384];
};

static inline void made_elf_fill(struct made_elf *elf, const struct made_symbol *symbols) {
    static const char SECTION_NAMES[] = "\0.symtab\0.strtab";
    *elf = (struct made_elf){
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                   .e_machine = EM_X86_64,
                   .e_shoff = offsetof(struct made_elf, sections),
                   .e_shnum = 3,
                   .e_shstrndx = 2},
        .sections = {[1] = {1, SHT_SYMTAB, .sh_offset = offsetof(struct made_elf, symbols), sizeof elf->symbols},
                     [2] = {9, SHT_STRTAB, .sh_offset = offsetof(struct made_elf, names), sizeof elf->names}}};
    memcpy(elf->names, SECTION_NAMES, sizeof SECTION_NAMES);
    for (size_t i = 0, used = sizeof SECTION_NAMES; symbols[i].name; used += strlen(symbols[i++].name) + 1) {
        elf->symbols[i] = (Elf64_Sym){used, STT_FUNC, 0, 1, symbols[i].start, symbols[i].size};
        memcpy(elf->names + used, symbols[i].name, strlen(symbols[i].name));
    }
}

/* A descriptor, or -1. */
static inline int file_holding(const void *bytes, size_t size) {
    int fd = memfd_create("test", 0);
    return write(fd, bytes, size) == (ssize_t)size ? fd : -1;
}
