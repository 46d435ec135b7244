#include "common/binary/elf_headers.h"

#include <string.h>
#include <sys/param.h>

enum { MAX_NOTES = 16 };

bool elf_segments_read(const struct binary_source *file, struct elf_segments *segments) {
    Elf64_Ehdr header;
    if (!binary_read(file, 0, &header, sizeof header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_ident[EI_CLASS] != ELFCLASS64)
        return false;
    segments->count = MIN(header.e_phnum, ELF_MAX_PROGRAM_HEADERS);
    return binary_read(file, header.e_phoff, segments->all, segments->count * sizeof *segments->all);
}

static uint64_t padded(uint64_t size) {
    return roundup(size, 4);
}

bool elf_note_find(const struct binary_source *source, struct elf_range notes, const char owner[4], uint32_t type,
                   struct elf_range *content) {
    struct {
        Elf64_Nhdr header;
        char owner[4];
    } note;
    for (uint64_t at = 0, seen = 0; at + sizeof note <= notes.size && seen < MAX_NOTES; seen++) {
        if (!binary_read(source, notes.start + at, &note, sizeof note))
            return false;
        uint64_t owner_size = padded(note.header.n_namesz);
        if (note.header.n_type == type && owner_size == sizeof note.owner &&
            memcmp(note.owner, owner, sizeof note.owner) == 0) {
            *content = (struct elf_range){notes.start + at + sizeof note, note.header.n_descsz};
            return true;
        }
        at += sizeof note.header + owner_size + padded(note.header.n_descsz);
    }
    return false;
}
