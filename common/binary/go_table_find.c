/* The table is found through the runtime's `moduledata`, which also says where the code and the inlining data begin.
 * Stripping takes its symbol away, but its first words are unmistakable: the table's address, then slices of it. */
#include <sys/param.h>

#include "common/binary/elf_headers.h"
#include "common/binary/go_table.h"

enum { MAX_DYNAMIC_ENTRIES = 128, MAX_SCANNED_BYTES = 128 << 20, WORDS_PER_READ = 1536 };
enum { SMALL_READ_COST = 1024 }; /* in bytes scanned */
#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U

/* Words of moduledata. The last ones came two words earlier before Go 1.20. */
enum {
    MODULE_HEADER = 0,
    MODULE_NAMES = 1,
    MODULE_FUNCTIONS = 16,
    MODULE_TEXT = 22,
    MODULE_TYPES = 37,
    MODULE_TYPES_END = 38,
    MODULE_FUNCTION_DATA = 40,
    MODULE_WORDS
};

struct table_header {
    uint32_t magic;
    uint8_t padding[2], instruction_size, pointer_size;
    uint64_t function_count, file_count, unused, names, units, files, values, functions;
};

struct finder {
    struct go_table *table;
    struct elf_segments segments;
    uint64_t bytes_left;
};

static bool read_file(const struct finder *finder, uint64_t offset, void *out, size_t size) {
    return binary_read(&finder->table->file, offset, out, size);
}

/* 0 if the address is not loaded from the file. */
static uint64_t offset_of(const struct finder *finder, uint64_t address) {
    const struct elf_segments *segments = &finder->segments;
    for (const Elf64_Phdr *segment = segments->all; segment < segments->all + segments->count; segment++)
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return segment->p_offset + (address - segment->p_vaddr);
    return 0;
}

/* The names follow the header at once. */
static bool could_start_module(uint64_t header, uint64_t names) {
    return header && names - header >= sizeof(struct table_header) && names - header <= 128;
}

/* False once the search has cost too much. */
static bool spend(struct finder *finder, uint64_t bytes) {
    finder->bytes_left -= MIN(bytes, finder->bytes_left);
    return finder->bytes_left;
}

static bool read_header(struct finder *finder, uint64_t address, struct table_header *header) {
    uint64_t offset = offset_of(finder, address);
    return offset && spend(finder, SMALL_READ_COST) && read_file(finder, offset, header, sizeof *header) &&
           (header->magic == MAGIC_1_18 || header->magic == MAGIC_1_20) && header->pointer_size == 8 &&
           header->instruction_size == 1;
}

static bool accept_module(struct finder *finder, const uint64_t module[MODULE_WORDS]) {
    struct table_header header;
    uint64_t address = module[MODULE_HEADER], start = offset_of(finder, address);
    if (!read_header(finder, address, &header) || module[MODULE_NAMES] != address + header.names ||
        module[MODULE_FUNCTIONS] != address + header.functions || header.function_count > UINT32_MAX)
        return false;
    struct go_table *table = finder->table;
    table->text = module[MODULE_TEXT];
    table->function_count = header.function_count;
    table->before_1_20 = header.magic == MAGIC_1_18;
    table->names = start + header.names;
    table->units = start + header.units;
    table->files = start + header.files;
    table->values = start + header.values;
    table->functions = start + header.functions;
    /* A later Go may move these fields and keep the magic number. */
    size_t shift = table->before_1_20 ? 2 : 0;
    if (offset_of(finder, module[MODULE_TYPES - shift]) &&
        module[MODULE_TYPES - shift] < module[MODULE_TYPES_END - shift])
        table->function_data = offset_of(finder, module[MODULE_FUNCTION_DATA - shift]);
    return true;
}

static bool scan_data(struct finder *finder, const Elf64_Phdr *segment) {
    uint64_t words[WORDS_PER_READ], module[MODULE_WORDS], skew = -segment->p_vaddr % 8;
    for (uint64_t at = skew; at + sizeof module <= segment->p_filesz; at += sizeof words - 8) {
        size_t count = MIN(segment->p_filesz - at, sizeof words) / 8;
        if (!spend(finder, sizeof words) || !read_file(finder, segment->p_offset + at, words, count * 8))
            return false;
        for (size_t i = 0; i + 1 < count; i++) {
            if (!could_start_module(words[i], words[i + 1]))
                continue;
            bool could_be_full_slice = i + 3 >= count || words[i + 2] == words[i + 3]; /* length and capacity */
            if (could_be_full_slice && spend(finder, SMALL_READ_COST) &&
                read_file(finder, segment->p_offset + at + i * 8, module, sizeof module) &&
                accept_module(finder, module))
                return true;
        }
    }
    return false;
}

static bool accept_relocated_module(struct finder *finder, uint64_t offset, uint64_t address) {
    uint64_t module[MODULE_WORDS] = {0};
    Elf64_Rela relocation;
    for (size_t i = 0; i < MODULE_WORDS; i++) {
        if (!read_file(finder, offset + i * sizeof relocation, &relocation, sizeof relocation) ||
            relocation.r_offset - address >= sizeof module)
            break;
        module[(relocation.r_offset - address) / 8] = (uint64_t)relocation.r_addend;
    }
    return accept_module(finder, module);
}

static struct elf_range find_relocations(const struct finder *finder, const Elf64_Phdr *dynamic) {
    struct elf_range relocations = {0};
    for (size_t i = 0; i < MAX_DYNAMIC_ENTRIES; i++) {
        Elf64_Dyn entry;
        if (!read_file(finder, dynamic->p_offset + i * sizeof entry, &entry, sizeof entry) || entry.d_tag == DT_NULL)
            break;
        if (entry.d_tag == DT_RELA)
            relocations.start = offset_of(finder, entry.d_un.d_ptr);
        else if (entry.d_tag == DT_RELASZ)
            relocations.size = entry.d_un.d_val;
    }
    return relocations;
}

/* lld leaves the pointers of a position-independent program zero, and has them only in its sorted relocations. */
static bool scan_relocations(struct finder *finder, struct elf_range relocations) {
    uint64_t offset = relocations.start, size = relocations.size;
    Elf64_Rela batch[WORDS_PER_READ / 3];
    struct table_header header;
    for (uint64_t at = 0; offset && at < size; at += sizeof batch - sizeof *batch) {
        size_t count = MIN(size - at, sizeof batch) / sizeof *batch;
        if (!spend(finder, sizeof batch) || !read_file(finder, offset + at, batch, count * sizeof *batch))
            return false;
        for (size_t i = 0; i + 1 < count; i++)
            if (batch[i + 1].r_offset == batch[i].r_offset + 8 &&
                could_start_module((uint64_t)batch[i].r_addend, (uint64_t)batch[i + 1].r_addend) &&
                read_header(finder, (uint64_t)batch[i].r_addend, &header) &&
                accept_relocated_module(finder, offset + at + i * sizeof *batch, batch[i].r_offset))
                return true;
    }
    return false;
}

bool go_table_find(struct go_table *table, struct binary_source file) {
    *table = (struct go_table){.file = file};
    struct finder finder = {.table = table, .bytes_left = MAX_SCANNED_BYTES};
    if (!elf_segments_read(&file, &finder.segments))
        return false;
    const Elf64_Phdr *segments = finder.segments.all;
    for (size_t i = finder.segments.count; i--;) /* it is nearly always in the last */
        if (elf_segment_is_data(&segments[i]) && scan_data(&finder, &segments[i]))
            return true;
    for (size_t i = 0; i < finder.segments.count; i++)
        if (segments[i].p_type == PT_DYNAMIC && scan_relocations(&finder, find_relocations(&finder, &segments[i])))
            return true;
    return false;
}
