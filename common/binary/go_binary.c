/* Go's linker leaves two marks. The note of the build id is found at once, but `-buildid=` leaves it out. The header
 * of the build information is always there: first in the data if Go linked the program, else anywhere in it. */
#include "common/binary/go_binary.h"

#include <string.h>
#include <sys/param.h>

static const char NOTE_OWNER[4] = "Go";
static const char BUILD_INFO_MAGIC[] = "\xff Go buildinf:";
enum { NOTE_BUILD_ID = 4, BUILD_INFO_ALIGNMENT = 16, BYTES_PER_READ = 4096, MAX_SEARCHED_BYTES = 128 << 20 };

static bool has_build_id(const struct binary_source *file, const Elf64_Phdr *segment) {
    struct elf_range notes = {segment->p_offset, segment->p_filesz}, id;
    return elf_note_find(file, notes, NOTE_OWNER, NOTE_BUILD_ID, &id);
}

static bool has_build_info(const struct binary_source *file, const Elf64_Phdr *segment, uint64_t *bytes_left) {
    char bytes[BYTES_PER_READ];
    for (uint64_t at = -segment->p_vaddr % BUILD_INFO_ALIGNMENT; at < segment->p_filesz && *bytes_left;) {
        size_t size = MIN(MIN(segment->p_filesz - at, *bytes_left), sizeof bytes);
        if (!binary_read(file, segment->p_offset + at, bytes, size))
            return false;
        for (size_t i = 0; i + BUILD_INFO_ALIGNMENT <= size; i += BUILD_INFO_ALIGNMENT)
            if (bytes[i] == BUILD_INFO_MAGIC[0] && memcmp(&bytes[i], BUILD_INFO_MAGIC, strlen(BUILD_INFO_MAGIC)) == 0)
                return true;
        at += size;
        *bytes_left -= size;
    }
    return false;
}

/* Searches at most `data_bytes` of the data, from the last segment back: those before it hold only relocations. */
static bool has_mark(const struct binary_source *file, const Elf64_Phdr *segments, size_t count, uint64_t data_bytes) {
    for (size_t i = 0; i < count; i++)
        if (segments[i].p_type == PT_NOTE && has_build_id(file, &segments[i]))
            return true;
    for (size_t i = count; i--;)
        if (elf_segment_is_data(&segments[i]) && has_build_info(file, &segments[i], &data_bytes))
            return true;
    return false;
}

bool go_binary_is_file(const struct binary_source *file) {
    struct elf_segments segments;
    return elf_segments_read(file, &segments) && has_mark(file, segments.all, segments.count, MAX_SEARCHED_BYTES);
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
    return has_mark(&(struct binary_source){read_loaded, &program}, segments, count, BUILD_INFO_ALIGNMENT);
}
