#include "cli/go_program.h"

#include <fcntl.h>
#include <gelf.h>
#include <string.h>

#include "common/cleanup.h"

static void release_elf(Elf **elf) {
    elf_end(*elf);
}

bool go_is_program(const char *path) {
    AUTO(release_fd) int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    elf_version(EV_CURRENT);
    AUTO(release_elf) Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    size_t names;
    if (!elf || elf_getshdrstrndx(elf, &names) != 0)
        return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *name = gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (name && strcmp(name, ".go.buildinfo") == 0) /* the linker always writes it, and stripping keeps it */
            return true;
    }
    return false;
}
