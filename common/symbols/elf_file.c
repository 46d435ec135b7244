#include "common/symbols/elf_file.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "common/binary/elf_headers.h"

enum { MAX_SECTIONS = 4096, MAX_PROGRAM_HEADERS = 128, MAX_DYNAMIC_ENTRIES = 512 };

static const char *const PART_NAMES[ELF_PART_COUNT] = {
    [ELF_SYMTAB] = ".symtab",
    [ELF_STRTAB] = ".strtab",
    [ELF_DYNSYM] = ".dynsym",
    [ELF_DYNSTR] = ".dynstr",
    [ELF_PLT] = ".plt",
    [ELF_PLT_SEC] = ".plt.sec",
    [ELF_PLT_GOT] = ".plt.got",
    [ELF_RELA_PLT] = ".rela.plt",
    [ELF_RELA_DYN] = ".rela.dyn",
    [ELF_EH_FRAME] = ".eh_frame",
    [ELF_EH_FRAME_HDR] = ".eh_frame_hdr",
    [ELF_MINI_DEBUG] = ".gnu_debugdata",
    [ELF_DEBUG_LINK] = ".gnu_debuglink",
    [ELF_DEBUG_ALT_LINK] = ".gnu_debugaltlink",
    [ELF_DEBUG_INFO] = ".debug_info",
};

static bool holds(const struct elf_file *file, uint64_t offset, uint64_t size) {
    return offset <= file->size && size <= file->size - offset;
}

bool elf_file_read(const struct elf_file *file, uint64_t offset, void *out, size_t size) {
    if (!holds(file, offset, size))
        return false;
    if (!file->memory)
        return TEMP_FAILURE_RETRY(pread(file->fd, out, size, (off_t)offset)) == (ssize_t)size;
    memcpy(out, (const char *)file->memory + offset, size);
    return true;
}

bool elf_reader_read(struct elf_reader *reader, uint64_t offset, void *out, size_t size) {
    const struct elf_file *file = reader->file;
    if (size > ELF_READER_BLOCK_BYTES || !holds(file, offset, size))
        return elf_file_read(file, offset, out, size);
    for (char *to = out; size;) {
        uint64_t block = offset / ELF_READER_BLOCK_BYTES, start = block * ELF_READER_BLOCK_BYTES;
        size_t slot = block % ELF_READER_BLOCKS, count = MIN(size, start + ELF_READER_BLOCK_BYTES - offset);
        if (reader->tags[slot] != block + 1) {
            reader->tags[slot] = 0;
            if (!elf_file_read(file, start, reader->blocks[slot], MIN(ELF_READER_BLOCK_BYTES, file->size - start)))
                return false;
            reader->tags[slot] = block + 1;
        }
        memcpy(to, reader->blocks[slot] + (offset - start), count);
        to += count, offset += count, size -= count;
    }
    return true;
}

static bool read_from_file(void *file, uint64_t offset, void *out, size_t size) {
    return elf_file_read(file, offset, out, size);
}

struct binary_source elf_file_source(const struct elf_file *file) {
    return (struct binary_source){read_from_file, (void *)file};
}

static bool read_from_reader(void *reader, uint64_t offset, void *out, size_t size) {
    return elf_reader_read(reader, offset, out, size);
}

struct binary_source elf_reader_source(struct elf_reader *reader) {
    return (struct binary_source){read_from_reader, reader};
}

void elf_file_string(const struct elf_file *file, const struct elf_span *table, uint64_t index, char *out,
                     size_t size) {
    size_t count = index < table->size ? MIN(size - 1, table->size - index) : 0;
    out[elf_file_read(file, table->offset + index, out, count) ? count : 0] = '\0';
}

const struct elf_span *elf_file_segment_at(const struct elf_file *file, uint64_t address) {
    for (size_t i = 0; i < file->segment_count; i++)
        if (address - file->segments[i].address < file->segments[i].size)
            return &file->segments[i];
    return NULL;
}

bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset) {
    const struct elf_span *segment = elf_file_segment_at(file, address);
    if (segment)
        *offset = segment->offset + (address - segment->address);
    return segment != NULL;
}

static void set_part(struct elf_file *file, enum elf_part part, struct elf_span span) {
    if (holds(file, span.offset, span.size))
        file->parts[part] = span;
    else
        file->damaged = true;
}

static void read_build_id(struct elf_file *file, uint64_t offset, uint64_t size) {
    struct binary_source source = elf_file_source(file);
    struct elf_range found;
    unsigned char id[ELF_MAX_BUILD_ID];
    if (file->build_id[0] || !elf_note_find(&source, (struct elf_range){offset, size}, "GNU", NT_GNU_BUILD_ID, &found))
        return;
    if (found.size <= sizeof id && elf_file_read(file, found.start, id, found.size))
        for (size_t i = 0; i < found.size; i++)
            snprintf(file->build_id + 2 * i, 3, "%02x", id[i]);
}

static size_t read_dynamic_entries(const struct elf_file *file, Elf64_Dyn entries[MAX_DYNAMIC_ENTRIES]) {
    size_t count = MIN(MAX_DYNAMIC_ENTRIES, file->dynamic.size / sizeof *entries);
    return elf_file_read(file, file->dynamic.offset, entries, count * sizeof *entries) ? count : 0;
}

void elf_file_soname(const struct elf_file *file, char *out, size_t size) {
    Elf64_Dyn entries[MAX_DYNAMIC_ENTRIES];
    *out = '\0';
    for (size_t i = 0, count = read_dynamic_entries(file, entries); i < count && entries[i].d_tag != DT_NULL; i++)
        if (entries[i].d_tag == DT_SONAME)
            elf_file_string(file, &file->parts[ELF_DYNSTR], entries[i].d_un.d_val, out, size);
}

/* With no section headers, only the loader's view says where .dynsym is. Linkers put the names or another
 * table of the loader's right after it, which gives its size. */
static void read_dynamic(struct elf_file *file) {
    uint64_t symbols = 0, names = 0, names_size = 0, end = UINT64_MAX, offset;
    Elf64_Dyn entries[MAX_DYNAMIC_ENTRIES];
    size_t count = read_dynamic_entries(file, entries);
    for (size_t i = 0; i < count; i++) {
        symbols = entries[i].d_tag == DT_SYMTAB ? entries[i].d_un.d_ptr : symbols;
        names = entries[i].d_tag == DT_STRTAB ? entries[i].d_un.d_ptr : names;
        names_size = entries[i].d_tag == DT_STRSZ ? entries[i].d_un.d_val : names_size;
    }
    for (size_t i = 0; i < count; i++) {
        int64_t tag = entries[i].d_tag;
        if ((tag == DT_STRTAB || tag == DT_VERSYM || tag == DT_HASH || tag == DT_GNU_HASH) &&
            entries[i].d_un.d_ptr > symbols)
            end = MIN(end, entries[i].d_un.d_ptr);
    }
    if (symbols && elf_file_offset_of(file, symbols, &offset))
        set_part(file, ELF_DYNSYM, (struct elf_span){.offset = offset, .size = end - symbols});
    if (names && elf_file_offset_of(file, names, &offset))
        set_part(file, ELF_DYNSTR, (struct elf_span){.offset = offset, .size = names_size});
}

static void read_segments(struct elf_file *file, const Elf64_Ehdr *header) {
    Elf64_Phdr headers[MAX_PROGRAM_HEADERS];
    size_t count = MIN(header->e_phnum, COUNT_OF(headers));
    if (!elf_file_read(file, header->e_phoff, headers, count * sizeof *headers)) {
        file->damaged = true;
        return;
    }
    for (const Elf64_Phdr *segment = headers; segment < headers + count; segment++) {
        struct elf_span span = {.offset = segment->p_offset, .size = segment->p_filesz, .address = segment->p_vaddr};
        if (segment->p_type == PT_LOAD && file->segment_count < ELF_MAX_SEGMENTS)
            file->segments[file->segment_count++] = span;
        else if (segment->p_type == PT_NOTE)
            read_build_id(file, span.offset, span.size);
        else if (segment->p_type == PT_GNU_EH_FRAME && !file->has_sections)
            set_part(file, ELF_EH_FRAME_HDR, span);
        else if (segment->p_type == PT_DYNAMIC)
            file->dynamic = span;
    }
    if (!file->has_sections)
        read_dynamic(file);
}

bool elf_section_serves_lines(const char *name) {
    static const char *const NAMES[] = {".debug_info",     ".debug_abbrev", ".debug_line",
                                        ".debug_line_str", ".debug_str",    ".debug_str_offsets",
                                        ".debug_addr",     ".debug_ranges", ".debug_rnglists"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (strcmp(name, NAMES[i]) == 0)
            return true;
    return false;
}

static void read_section(struct elf_reader *reader, struct elf_file *file, const Elf64_Shdr *section,
                         const Elf64_Shdr *names) {
    char name[24] = "";
    if (section->sh_type == SHT_NOBITS || section->sh_name >= names->sh_size ||
        !elf_reader_read(reader, names->sh_offset + section->sh_name, name,
                         MIN(sizeof name - 1, names->sh_size - section->sh_name)))
        return;
    if (section->sh_type == SHT_NOTE)
        read_build_id(file, section->sh_offset, section->sh_size);
    Elf64_Chdr packed;
    if (section->sh_flags & SHF_COMPRESSED && elf_section_serves_lines(name) &&
        elf_file_read(file, section->sh_offset, &packed, sizeof packed))
        file->dwarf_inflated += MIN(packed.ch_size, UINT32_MAX);
    for (enum elf_part part = 0; part < ELF_PART_COUNT; part++)
        if (strcmp(name, PART_NAMES[part]) == 0)
            set_part(file, part,
                     (struct elf_span){section->sh_offset, section->sh_size, section->sh_addr, section->sh_entsize});
}

static void read_sections(struct elf_file *file, const Elf64_Ehdr *header) {
    struct elf_reader reader = {.file = file};
    Elf64_Shdr names, section;
    if (!header->e_shoff)
        return;
    if (header->e_shnum > MAX_SECTIONS || header->e_shstrndx >= header->e_shnum ||
        !holds(file, header->e_shoff, header->e_shnum * sizeof section) ||
        !elf_reader_read(&reader, header->e_shoff + header->e_shstrndx * sizeof names, &names, sizeof names) ||
        !holds(file, names.sh_offset, names.sh_size)) {
        file->damaged = true;
        return;
    }
    file->has_sections = true;
    for (size_t i = 1; i < header->e_shnum; i++)
        if (elf_reader_read(&reader, header->e_shoff + i * sizeof section, &section, sizeof section))
            read_section(&reader, file, &section, &names);
}

static bool read_headers(struct elf_file *file, struct error *err) {
    Elf64_Ehdr header;
    if (!elf_file_read(file, 0, &header, sizeof header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return error_set(err, ENOEXEC, "not an ELF file");
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB)
        return error_set(err, ENOEXEC, "not a 64-bit, little-endian ELF file");
    file->machine = header.e_machine;
    read_sections(file, &header);
    read_segments(file, &header);
    return true;
}

bool elf_file_open(struct elf_file *file, int fd, struct error *err) {
    *file = (struct elf_file){.fd = fd};
    if (fstat(fd, &file->status) != 0) {
        error_errno(err, "examine the file");
    } else if (!S_ISREG(file->status.st_mode)) {
        error_set(err, EINVAL, "not a regular file");
    } else {
        file->size = (uint64_t)file->status.st_size;
        if (read_headers(file, err))
            return true;
    }
    elf_file_close(file);
    return false;
}

bool elf_file_open_memory(struct elf_file *file, const void *bytes, size_t size, struct error *err) {
    *file = (struct elf_file){.fd = -1, .memory = bytes, .size = size};
    return read_headers(file, err);
}

void elf_file_close(struct elf_file *file) {
    release_fd(&file->fd);
    *file = ELF_FILE_NONE;
}

bool elf_file_changed(const struct elf_file *file) {
    struct stat now;
    return file->fd >= 0 && (fstat(file->fd, &now) != 0 || now.st_size != file->status.st_size ||
                             memcmp(&now.st_mtim, &file->status.st_mtim, sizeof now.st_mtim) != 0);
}
