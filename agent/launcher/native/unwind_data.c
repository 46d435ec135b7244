#include "agent/launcher/native/unwind_data.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/binary/eh_frame.h"
#include "common/binary/elf_headers.h"

enum { PAGE_BYTES = 4096, PAGES_KEPT = 8, MOST_SECTIONS = 256, MOST_FUNCTIONS = 512 * 1024 };

static const struct app *app;
static struct page {
    uint64_t address; /* 0 if it holds none */
    char bytes[PAGE_BYTES];
} pages[PAGES_KEPT];

/* gcc links a static program with no .eh_frame_hdr. We then make one, and read it as if it followed .eh_frame. */
static struct {
    uint64_t address;
    size_t size;
    struct made_index {
        uint8_t version, frame_encoding, count_encoding, row_encoding;
        uint32_t frame, count;
        struct index_row {
            int32_t to_start, to_record;
        } rows[];
    } * index;
} made;

void unwind_data_start(const struct app *new_app) {
    app = new_app;
    for (size_t i = 0; i < PAGES_KEPT; i++)
        pages[i].address = 0;
    free(made.index);
    made.index = NULL;
}

bool unwind_data_read(uint64_t address, void *out, size_t size) {
    for (size_t done = 0, part; done < size; done += part) {
        uint64_t offset = (address + done) % PAGE_BYTES, start = address + done - offset;
        struct page *page = &pages[start / PAGE_BYTES % PAGES_KEPT];
        if (page->address != start)
            page->address = app_read(app, start, page->bytes, PAGE_BYTES) ? start : 0;
        if (!page->address)
            return false;
        part = MIN(size - done, PAGE_BYTES - offset);
        memcpy((char *)out + done, page->bytes + offset, part);
    }
    return true;
}

/* `base` points at the address that places count from, or is NULL. */
static bool read_memory(void *base, uint64_t place, void *out, size_t size) {
    return unwind_data_read((base ? *(const uint64_t *)base : 0) + place, out, size);
}

static bool read_with_made_index(void *unused, uint64_t address, void *out, size_t size) {
    if (address < made.address)
        return read_memory(unused, address, out, size);
    if (size > made.size || address - made.address > made.size - size)
        return false;
    memcpy(out, (const char *)made.index + (address - made.address), size);
    return true;
}

static const struct binary_source MEMORY = {read_memory, NULL}, WITH_MADE_INDEX = {read_with_made_index, NULL};

/* ---- Making an index ---- */

static bool read_exactly(int fd, uint64_t offset, void *out, size_t size) {
    return offset <= INT64_MAX && pread(fd, out, size, (off_t)offset) == (ssize_t)size;
}

static bool read_section(int fd, const Elf64_Ehdr *header, size_t index, Elf64_Shdr *section) {
    return read_exactly(fd, header->e_shoff + index * sizeof *section, section, sizeof *section);
}

static bool find_section(int fd, Elf64_Shdr *section) {
    Elf64_Ehdr header;
    Elf64_Shdr names;
    if (!read_exactly(fd, 0, &header, sizeof header) || !read_section(fd, &header, header.e_shstrndx, &names))
        return false;
    for (size_t i = 0; i < MIN(header.e_shnum, MOST_SECTIONS) && read_section(fd, &header, i, section); i++) {
        char name[sizeof ".eh_frame"];
        if (read_exactly(fd, names.sh_offset + section->sh_name, name, sizeof name) &&
            memcmp(name, ".eh_frame", sizeof name) == 0)
            return true;
    }
    return false;
}

static int by_start(const void *left, const void *right) {
    int32_t one = ((const struct index_row *)left)->to_start, other = ((const struct index_row *)right)->to_start;
    return (one > other) - (one < other);
}

static uint32_t list_functions(const struct eh_region *region, struct index_row *rows, size_t room) {
    uint32_t count = 0;
    for (uint64_t record = region->low, next = record; count < room && eh_record_skip(region, &next); record = next) {
        struct eh_function function;
        if (eh_function_read(region, record, &function) && function.size)
            rows[count++] =
                (struct index_row){(int32_t)(function.start - region->high), (int32_t)(record - region->high)};
    }
    qsort(rows, count, sizeof *rows, by_start);
    return count;
}

static struct cfi_table make_index(const struct app_module *program) {
    enum { SMALLEST_RECORD = 16, VERSION = 1, UNSIGNED_4 = 0x03, SIGNED_4_FROM_INDEX = 0x3b };
    Elf64_Shdr section;
    int fd = open(proc_path(app->pid, "/exe").text, O_RDONLY);
    bool is_found = fd >= 0 && find_section(fd, &section);
    if (fd >= 0)
        close(fd);
    if (!is_found)
        return (struct cfi_table){0};
    struct eh_region region = {program->bias + section.sh_addr, program->bias + section.sh_addr + section.sh_size,
                               &MEMORY};
    if (!made.index) {
        size_t room = MIN(section.sh_size / SMALLEST_RECORD, MOST_FUNCTIONS);
        made.index = malloc(sizeof *made.index + room * sizeof *made.index->rows);
        if (!made.index)
            return (struct cfi_table){0};
        uint32_t count = list_functions(&region, made.index->rows, room);
        *made.index = (struct made_index){VERSION, UNSIGNED_4, UNSIGNED_4, SIGNED_4_FROM_INDEX, .count = count};
        made.address = region.high;
        made.size = sizeof *made.index + count * sizeof *made.index->rows;
    }
    return (struct cfi_table){made.address, region.low, made.address + made.size, &WITH_MADE_INDEX};
}

/* ---- Program headers ---- */

static bool read_segments(const struct app_module *module, struct elf_segments *segments) {
    uint64_t header = module->header;
    return elf_segments_read(&(struct binary_source){read_memory, &header}, segments);
}

static const Elf64_Phdr *find_segment(const struct elf_segments *segments, uint32_t type) {
    for (size_t i = 0; i < segments->count; i++)
        if (segments->all[i].p_type == type)
            return &segments->all[i];
    return NULL;
}

struct cfi_table unwind_data_find(const struct app_module *module) {
    struct elf_segments segments;
    const Elf64_Phdr *index = read_segments(module, &segments) ? find_segment(&segments, PT_GNU_EH_FRAME) : NULL;
    for (const Elf64_Phdr *part = segments.all; index && part < segments.all + segments.count; part++) {
        uint64_t low = module->bias + part->p_vaddr;
        if (part->p_type == PT_LOAD && index->p_vaddr - part->p_vaddr < part->p_filesz)
            return (struct cfi_table){module->bias + index->p_vaddr, low, low + part->p_filesz, &MEMORY};
    }
    return module->is_program ? make_index(module) : (struct cfi_table){0};
}

uint64_t unwind_data_thread_local_bytes(const struct app_module *module) {
    struct elf_segments segments;
    const Elf64_Phdr *variables = read_segments(module, &segments) ? find_segment(&segments, PT_TLS) : NULL;
    return variables ? variables->p_memsz : 0;
}
