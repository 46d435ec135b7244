#include "agent/exec/program.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/arch/system.h"
#include "common/binary/go_binary.h"

enum { FIRST_LINE_BYTES = 256, MOST_INTERPRETERS = 5 }; /* the kernel's own limits */

extern const Elf64_Ehdr __ehdr_start __attribute__((visibility("hidden")));

static bool is_regular(int folder, const char *path) {
    struct stat file = {0};
    return system_call(SYS_newfstatat, folder, path, &file, 0) == 0 && S_ISREG(file.st_mode);
}

static bool can_run(const char *path) {
    return is_regular(AT_FDCWD, path) && system_call(SYS_faccessat, AT_FDCWD, path, X_OK) == 0;
}

/* With no folder, the path is the name. */
static bool join(char path[PROGRAM_PATH_BYTES], const char *folder, size_t folder_length, const char *name) {
    size_t name_size = strlen(name) + 1;
    if (folder_length + 1 + name_size > PROGRAM_PATH_BYTES)
        return false;
    memcpy(path, folder, folder_length);
    path[folder_length] = '/';
    memcpy(path + folder_length + (folder_length > 0), name, name_size);
    return true;
}

bool program_find(const char *name, const char *folders, char path[PROGRAM_PATH_BYTES]) {
    if (memchr(name, '/', strlen(name)))
        folders = "";
    for (const char *folder = folders ?: "/bin:/usr/bin", *end;; folder = end + 1) {
        for (end = folder; *end && *end != ':';)
            end++;
        if (!join(path, folder, (size_t)(end - folder), name))
            return false;
        if (can_run(path))
            return true;
        if (!*end)
            return false;
    }
}

static bool read_file(void *fd, uint64_t offset, void *out, size_t size) {
    return system_call(SYS_pread64, *(long *)fd, out, size, offset) == (long)size;
}

/* glibc's or musl's, by the names that distributions give them. */
static bool is_known_loader(const char *path) {
    static const char *const NAMES[] = {"ld-linux", "ld-musl", "ld-2.", "ld-lsb", "ld.so", "libc.musl", "libc.so"};
    const char *file = path + strlen(path);
    while (file > path && file[-1] != '/')
        file--;
    for (size_t i = 0; i < sizeof NAMES / sizeof *NAMES; i++)
        if (strncmp(file, NAMES[i], strlen(NAMES[i])) == 0)
            return true;
    return false;
}

static enum program_kind kind_of_elf(long fd, const Elf64_Ehdr *header, const char *path) {
    struct binary_source file = {read_file, &fd};
    struct elf_segments segments;
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != __ehdr_start.e_machine)
        return PROGRAM_FOREIGN;
    if (!elf_segments_read(&file, &segments))
        return PROGRAM_UNKNOWN;
    for (const Elf64_Phdr *segment = segments.all; segment < segments.all + segments.count; segment++) {
        if (segment->p_type != PT_INTERP)
            continue;
        char loader[FIRST_LINE_BYTES] = "";
        if (system_call(SYS_pread64, fd, loader, sizeof loader - 1, segment->p_offset) <= 0)
            return PROGRAM_UNKNOWN;
        if (is_known_loader(loader) && !go_binary_is_marked(&file, &segments))
            return PROGRAM_DYNAMIC;
        if (!can_run(loader))
            return PROGRAM_UNKNOWN;
        return is_known_loader(loader) ? PROGRAM_GO : PROGRAM_OTHER_LIBC;
    }
    return is_known_loader(path) ? PROGRAM_DYNAMIC : PROGRAM_STATIC; /* a loader can be run by its own name */
}

union beginning {
    Elf64_Ehdr elf;
    char line[FIRST_LINE_BYTES + 1];
};

/* Cuts it out of the line. NULL if this is no script, or one that cannot start. */
static const char *interpreter_of(char *line) {
    if (line[0] != '#' || line[1] != '!')
        return NULL;
    char *start = line + 2, *end;
    while (*start == ' ' || *start == '\t')
        start++;
    for (end = start; *end && *end != ' ' && *end != '\t' && *end != '\n';)
        end++;
    *end = '\0';
    return can_run(start) ? start : NULL;
}

/* To open a device or a pipe can do something, so only a plain file is opened. */
static long open_program(int folder, const char *path) {
    if (!*path)
        return system_call(SYS_fcntl, folder, F_DUPFD_CLOEXEC, 0);
    return is_regular(folder, path) ? system_call(SYS_openat, folder, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
}

enum program_kind program_examine(int folder, const char *path) {
    union beginning turns[2]; /* `path` may point into the one before */
    for (size_t depth = 0; path && depth <= MOST_INTERPRETERS; depth++, folder = AT_FDCWD) {
        long fd = open_program(folder, path);
        if (fd < 0)
            break;
        union beginning *file = memset(&turns[depth % 2], 0, sizeof *file);
        system_call(SYS_pread64, fd, file, FIRST_LINE_BYTES, 0);
        bool is_elf = memcmp(file->elf.e_ident, ELFMAG, SELFMAG) == 0;
        enum program_kind kind = is_elf ? kind_of_elf(fd, &file->elf, path) : PROGRAM_UNKNOWN;
        system_call(SYS_close, fd);
        if (is_elf)
            return kind;
        path = interpreter_of(file->line);
    }
    return PROGRAM_UNKNOWN;
}

bool program_is_privileged(const char *path) {
    struct stat file = {0};
    system_call(SYS_newfstatat, AT_FDCWD, path, &file, 0);
    return file.st_mode & (S_ISUID | S_ISGID) || system_call(SYS_getxattr, path, "security.capability", NULL, 0) > 0;
}
