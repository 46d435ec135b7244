#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/core/enroll.h"
#include "agent/core/writer.h"
#include "agent/launcher/app.h"

#define REFRESH_PAUSE_NS INT64_C(1000000000)
enum { MAX_PROGRAM_HEADERS = 32 };

const struct app_module *modules_find(const struct app *app, uint64_t address) {
    for (const struct app_module *module = app->modules; module < app->modules + app->module_count; module++)
        if (address >= module->start && address < module->end)
            return module;
    return NULL;
}

void modules_forget(struct app *app) {
    app->module_count = 0, app->modules_read_at = 0;
    app->generation++;
}

/* The headers are read where the loader mapped them, so a file that has since been deleted is no obstacle. */
static bool find_bias(const struct app *app, uint64_t file_start, uint64_t *bias) {
    Elf64_Ehdr header;
    Elf64_Phdr segments[MAX_PROGRAM_HEADERS];
    if (pread(app->memory, &header, sizeof header, (off_t)file_start) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        pread(app->memory, segments, sizeof segments, (off_t)(file_start + header.e_phoff)) != sizeof segments)
        return false;
    for (size_t i = 0; i < header.e_phnum && i < MAX_PROGRAM_HEADERS; i++) {
        if (segments[i].p_type == PT_LOAD) {
            *bias = file_start - (segments[i].p_vaddr - segments[i].p_offset);
            return true;
        }
    }
    return false;
}

struct mapping {
    uint64_t start, end;
    bool executable;
    const char *path;
};

/* "START-END r-xp OFFSET DEVICE INODE   PATH" */
static bool parse_mapping(char *line, struct mapping *mapping) {
    mapping->start = strtoull(line, &line, 16);
    mapping->end = strtoull(line + (*line == '-'), &line, 16);
    if (strlen(line) < sizeof " r-xp")
        return false;
    mapping->executable = line[3] == 'x';
    *strchrnul(line, '\n') = '\0';
    mapping->path = strpbrk(line, "/[");
    return mapping->path;
}

static void add_module(struct app *app, const struct mapping *mapping, uint64_t file_start, const char *program_path) {
    struct app_module module = {
        .start = mapping->start, .end = mapping->end, .is_program = strcmp(mapping->path, program_path) == 0};
    const struct app_module *known = modules_find(app, module.start);
    if ((known && known->start == module.start && known->end == module.end) ||
        !find_bias(app, file_start, &module.bias))
        return;
    size_t kept = 0;
    for (size_t i = 0; i < app->module_count; i++) /* what it overlaps has been unloaded */
        if (app->modules[i].end <= module.start || app->modules[i].start >= module.end)
            app->modules[kept++] = app->modules[i];
    if ((app->module_count = kept) == APP_MAX_MODULES)
        return;
    uint32_t flags = module.is_program ? MODULE_IS_PROGRAM : strcmp(mapping->path, "[vdso]") == 0 ? MODULE_IS_VDSO : 0;
    if ((module.name = segment_add_name(app->segment, mapping->path, strlen(mapping->path), "", 0, flags)))
        app->modules[app->module_count++] = module;
}

void modules_refresh(struct app *app) {
    int64_t now = clock_now(CLOCK_MONOTONIC);
    if (app->module_count && now - app->modules_read_at < REFRESH_PAUSE_NS)
        return;
    app->modules_read_at = now;
    char path[32], program_path[PATH_MAX] = "", file_path[PATH_MAX] = "", line[PATH_MAX + 128];
    format_number(path, "/proc/", (unsigned)app->pid, "/exe");
    if (readlink(path, program_path, sizeof program_path - 1) < 0)
        return;
    format_number(path, "/proc/", (unsigned)app->pid, "/maps");
    FILE *maps = fopen(path, "r");
    if (!maps)
        return;
    uint64_t file_start = 0;
    for (struct mapping mapping; fgets(line, sizeof line, maps);) {
        if (!parse_mapping(line, &mapping))
            continue;
        if (strcmp(mapping.path, file_path) != 0) { /* a file's first mapping holds its headers */
            snprintf(file_path, sizeof file_path, "%s", mapping.path);
            file_start = mapping.start;
        }
        if (mapping.executable)
            add_module(app, &mapping, file_start, program_path);
    }
    fclose(maps);
}
