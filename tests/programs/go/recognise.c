/* Preloaded, it says whether the loaded program is Go, and ends it before it starts. */
#include <link.h>
#include <stdio.h>
#include <unistd.h>

#include "common/binary/go_binary.h"

static int judge(struct dl_phdr_info *program, size_t size, void *context) {
    (void)size, (void)context;
    bool is_go = go_binary_is_loaded(program->dlpi_addr, program->dlpi_phdr, program->dlpi_phnum);
    dprintf(STDOUT_FILENO, "%s", is_go ? "Go" : "other");
    _exit(0);
}

__attribute__((constructor)) static void start(void) {
    dl_iterate_phdr(judge, NULL);
}
