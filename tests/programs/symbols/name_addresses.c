/* Prints what the sidecar calls the hexadecimal addresses on stdin, as JSON.
 *
 *   name_addresses ROOT PATH [BUDGET [ROUNDS]]     PATH is beneath ROOT, or "[vdso]"
 *
 * With ROUNDS, the addresses are dealt out over that many look-ups, as windows would bring them. */
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/resource.h>

#include "common/clock.h"
#include "common/json.h"
#include "common/symbols/confined.h"
#include "common/symbols/symbols.h"

enum { MAX_ADDRESSES = 1 << 20 };
static uint64_t addresses[MAX_ADDRESSES];

static void print_text(const char *text) {
    static struct buffer out;
    buffer_clear(&out);
    json_append_string(&out, text, strlen(text));
    fputs(buffer_text(&out), stdout);
}

static void print_frames(void *context, size_t index, const struct symbol_frame *frames, size_t count, uint64_t start) {
    printf("[%" PRIu64 ", %" PRIu64 ", [", ((const uint64_t *)context)[index], start);
    for (size_t i = 0; i < count; i++) {
        const char *texts[] = {frames[i].name, frames[i].system_name, frames[i].source};
        fputs(i ? ", [" : "[", stdout);
        for (size_t j = 0; j < COUNT_OF(texts); j++) {
            print_text(texts[j]);
            putchar(',');
        }
        printf("%" PRIu32 "]", frames[i].line);
    }
    puts("]],");
}

static int ascending(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static int64_t cpu_time(void) {
    struct rusage children;
    getrusage(RUSAGE_CHILDREN, &children);
    return clock_read(CLOCK_PROCESS_CPUTIME_ID) + confined_cpu_time(&children);
}

static long own_kib(const char *field) {
    char line[256];
    AUTO(release_file) FILE *status = fopen("/proc/self/status", "re");
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, field, strlen(field)) == 0)
            return strtol(line + strlen(field), NULL, 10);
    return -1;
}

int main(int argc, char **argv) {
    if (argc < 3)
        return 2;
    size_t count = 0, rounds = argc > 4 ? strtoul(argv[4], NULL, 10) : 1;
    for (char line[64]; count < MAX_ADDRESSES && fgets(line, sizeof line, stdin);)
        addresses[count++] = strtoull(line, NULL, 16);
    long anonymous = own_kib("RssAnon:"), resident = own_kib("VmRSS:");

    struct error err = {0};
    struct symbols *symbols = symbols_new(argc > 3 ? strtoul(argv[3], NULL, 10) : 8 << 20);
    bool vdso = strcmp(argv[2], "[vdso]") == 0;
    int root = open(argv[1], O_PATH | O_CLOEXEC), fd = vdso ? -1 : open_beneath(root, argv[2], &err);
    struct symbol_file *file = vdso      ? symbols_open_vdso(symbols, &err)
                               : fd >= 0 ? symbols_open(symbols, fd, root, argv[2], &err)
                                         : NULL;
    if (!file) {
        fprintf(stderr, "%s\n", err.text);
        return 1;
    }
    int64_t last_round = 0;
    puts("{\"addresses\": [");
    for (size_t round = 0; round < rounds; round++) {
        size_t first = count * round / rounds, size = count * (round + 1) / rounds - first;
        qsort(addresses + first, size, sizeof *addresses, ascending);
        int64_t before = cpu_time();
        symbol_file_look_up(file, addresses + first, size, print_frames, addresses + first);
        last_round = cpu_time() - before;
    }
    printf("null], \"last_round_ns\": %" PRId64
           ", \"kept_kib\": %ld, \"peak_kib\": %ld, \"build_id\": \"%s\", \"problem\": ",
           last_round, own_kib("RssAnon:") - anonymous, own_kib("VmHWM:") - resident, symbol_file_build_id(file));
    print_text(symbol_file_problem(file) ?: "");
    puts("}");
    symbol_file_close(file);
    symbols_free(symbols);
    return 0;
}
