/* Go's linker leaves two marks. The note of the build id is found at once, but `-buildid=` leaves it out. The header
 * of the build information is always there. It opens a section of its own, which is first in the data if Go linked the
 * program, and else anywhere in it. */
#include "common/binary/go_binary.h"

#include <string.h>
#include <sys/param.h>

static const char NOTE_OWNER[4] = "Go";
static const char BUILD_INFO_MAGIC[] = "\xff Go buildinf:";
enum {
    NOTE_BUILD_ID = 4,
    BUILD_INFO_ALIGNMENT = 16,
    MAX_SECTIONS = 256,
    BYTES_PER_READ = 4096,
    MAX_SEARCHED_BYTES = 128 << 20,
};

static bool is_build_info(const char *bytes) {
    return bytes[0] == BUILD_INFO_MAGIC[0] && memcmp(bytes, BUILD_INFO_MAGIC, strlen(BUILD_INFO_MAGIC)) == 0;
}

static bool has_build_info_at(const struct binary_source *file, uint64_t offset) {
    char bytes[BUILD_INFO_ALIGNMENT];
    return binary_read(file, offset, bytes, sizeof bytes) && is_build_info(bytes);
}

static bool has_build_id(const struct binary_source *file, const Elf64_Phdr *segment) {
    struct elf_range notes = {segment->p_offset, segment->p_filesz}, id;
    return elf_note_find(file, notes, NOTE_OWNER, NOTE_BUILD_ID, &id);
}

static bool a_segment_has_a_mark(const struct binary_source *file, const Elf64_Phdr *segments, size_t count) {
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
        if (segment->p_type == PT_NOTE && has_build_id(file, segment))
            return true;
        if (elf_segment_is_data(segment) && has_build_info_at(file, segment->p_offset))
            return true;
    }
    return false;
}

static bool a_section_is_build_info(const struct binary_source *file, const Elf64_Ehdr *header) {
    for (size_t i = 0; i < MIN(header->e_shnum, MAX_SECTIONS); i++) {
        Elf64_Shdr section;
        if (!binary_read(file, header->e_shoff + i * sizeof section, &section, sizeof section))
            return false;
        if (section.sh_type == SHT_PROGBITS && section.sh_flags & SHF_WRITE &&
            has_build_info_at(file, section.sh_offset))
            return true;
    }
    return false;
}

static bool search_segment(const struct binary_source *file, const Elf64_Phdr *segment, uint64_t *bytes_left) {
    char bytes[BYTES_PER_READ];
    for (uint64_t at = -segment->p_vaddr % BUILD_INFO_ALIGNMENT; at < segment->p_filesz && *bytes_left;) {
        size_t size = MIN(MIN(segment->p_filesz - at, *bytes_left), sizeof bytes);
        if (!binary_read(file, segment->p_offset + at, bytes, size))
            return false;
        for (size_t i = 0; i + BUILD_INFO_ALIGNMENT <= size; i += BUILD_INFO_ALIGNMENT)
            if (is_build_info(&bytes[i]))
                return true;
        at += size;
        *bytes_left -= size;
    }
    return false;
}

/* The last resort: it is slow, and a program that only carries a Go one as data would pass. It goes from the last
 * segment back, as those before it hold only relocations. */
static bool search_data(const struct binary_source *file, const struct elf_segments *segments) {
    uint64_t bytes_left = MAX_SEARCHED_BYTES;
    for (size_t i = segments->count; i--;)
        if (elf_segment_is_data(&segments->all[i]) && search_segment(file, &segments->all[i], &bytes_left))
            return true;
    return false;
}

bool go_binary_is_file(const struct binary_source *file) {
    struct elf_segments segments;
    Elf64_Ehdr header;
    if (!elf_segments_read(file, &segments) || !binary_read(file, 0, &header, sizeof header))
        return false;
    if (a_segment_has_a_mark(file, segments.all, segments.count))
        return true;
    bool has_sections = header.e_shoff && header.e_shnum;
    return has_sections ? a_section_is_build_info(file, &header) : search_data(file, &segments);
}

bool go_binary_is_marked(const struct binary_source *file, const struct elf_segments *segments) {
    return a_segment_has_a_mark(file, segments->all, segments->count);
}

struct loaded_program {
    uintptr_t bias;
    const Elf64_Phdr *segments;
    size_t count;
};

/* Reads the file where the loader has put it. A note may lie in a part that was not loaded. */
static bool read_loaded(void *context, uint64_t offset, void *out, size_t size) {
    const struct loaded_program *program = context;
    for (const Elf64_Phdr *segment = program->segments; segment < program->segments + program->count; segment++) {
        uint64_t at = offset - segment->p_offset;
        bool is_readable = segment->p_type == PT_LOAD && segment->p_flags & PF_R;
        if (is_readable && at < segment->p_filesz && size <= segment->p_filesz - at) {
            /* Not memcpy: a sanitizer in the app would object to the gaps that it keeps between variables. */
            const volatile char *bytes = (const char *)(program->bias + segment->p_vaddr + at);
            for (size_t i = 0; i < size; i++)
                ((char *)out)[i] = bytes[i];
            return true;
        }
    }
    return false;
}

bool go_binary_is_loaded(uintptr_t bias, const Elf64_Phdr *segments, size_t count) {
    struct loaded_program program = {bias, segments, count};
    return a_segment_has_a_mark(&(struct binary_source){read_loaded, &program}, segments, count);
}
