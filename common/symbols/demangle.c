#include "common/symbols/demangle.h"

#include <libiberty/demangle.h>
#include <string.h>
#include <sys/param.h>

#include "common/clock.h"
#include "common/symbols/confined.h"

#define CPU_FOR_ONE_NAME (50 * MILLISECOND)
#define PATIENCE (2 * SECOND) /* the child reads no file, so only a want of CPU can keep it waiting */
enum { NAMES_AT_ONCE = 512, NAME_BYTES_AT_ONCE = 256 * 1024, CHILD_MEMORY_BYTES = 1 << 20 };

/* ---- One name ---- */

struct output {
    char *text;
    size_t length;
    FILE *when_full; /* gets the text as soon as it has been cut, and is then NULL: the rest may never end */
};

static void send_result(const char *text, FILE *out) {
    fwrite(text, 1, strlen(text) + 1, out);
    fflush(out);
}

static void append(const char *text, size_t length, void *context) {
    struct output *output = context;
    size_t count = MIN(length, DEMANGLED_MAX_BYTES - 1 - output->length);
    if (count) /* an empty Rust name comes as NULL */
        memcpy(output->text + output->length, text, count);
    output->text[output->length += count] = '\0';
    if (count == length)
        return;
    memcpy(output->text + output->length - 3, "...", 4);
    if (output->when_full)
        send_result(output->text, TAKE(output->when_full));
}

static size_t length_without_suffix(const char *name) {
    static const char *const SUFFIXES[] = {"cold", "part", "isra", "constprop", "lto_priv", "llvm", "localalias"};
    for (const char *dot = name; *dot && (dot = strchr(dot + 1, '.'));) {
        size_t length = strcspn(dot + 1, ".");
        for (size_t i = 0; i < COUNT_OF(SUFFIXES); i++)
            if (strlen(SUFFIXES[i]) == length && memcmp(dot + 1, SUFFIXES[i], length) == 0)
                return (size_t)(dot - name);
    }
    return strlen(name);
}

bool name_may_be_mangled(const char *name) {
    return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

void name_copy_plain(const char *name, char out[DEMANGLED_MAX_BYTES]) {
    append(name, length_without_suffix(name), &(struct output){.text = out});
}

static bool run_demanglers(const char *name, struct output *output) {
    /* Rust's older names are valid C++ too, so Rust goes first. It prints before it knows that the name is its own. */
    if (rust_demangle_callback(name, 0, append, &(struct output){.text = output->text}))
        return true;
    /* Its own limit refuses every name over 1 KiB. Ours, SYMBOL_MAX_NAME, bounds the recursion as well. */
    return name[1] == 'Z' && cplus_demangle_v3_callback(name, DMGL_NO_RECURSE_LIMIT, append, output);
}

static void demangle(const char *name, struct output *output) {
    output->text[0] = '\0';
    if (!name_may_be_mangled(name) || !run_demanglers(name, output) || !output->text[0])
        name_copy_plain(name, output->text);
}

void demangle_while_confined(const char *name, char out[DEMANGLED_MAX_BYTES]) {
    demangle(name, &(struct output){.text = out});
}

/* ---- Many, in a child ---- */

static void demangle_all(void *context, FILE *out) {
    const struct demangling *demangling = context;
    for (uint32_t id = 0; id < demangling->names.count; id++) {
        char text[DEMANGLED_MAX_BYTES];
        struct output output = {.text = text, .when_full = out};
        setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value = clock_timeval(CPU_FOR_ONE_NAME)}, NULL);
        demangle(table_key(&demangling->names, id, NULL), &output);
        if (output.when_full)
            send_result(text, out);
    }
}

static bool read_result(FILE *in, char text[DEMANGLED_MAX_BYTES]) {
    int byte = EOF;
    for (size_t i = 0; i < DEMANGLED_MAX_BYTES && byte && (byte = getc_unlocked(in)) != EOF; i++)
        text[i] = (char)byte;
    return byte == '\0';
}

static void receive_results(void *context, FILE *in) {
    struct demangling *demangling = context;
    char text[DEMANGLED_MAX_BYTES];
    for (uint32_t id = 0; id < demangling->names.count && read_result(in, text); id++) {
        size_t place = demangling->results.length;
        if (!buffer_append(&demangling->results, text, strlen(text) + 1))
            return;
        *(size_t *)table_value(&demangling->names, id) = place + 1;
    }
}

bool demangling_add(struct demangling *demangling, const char *name) {
    struct table *names = &demangling->names;
    names->value_size = sizeof(size_t);
    return names->count < NAMES_AT_ONCE && table_bytes(names) < NAME_BYTES_AT_ONCE &&
           table_add(names, name, strlen(name), NULL) != TABLE_NONE;
}

bool demangling_run(struct demangling *demangling, struct error *err) {
    struct confined_job job = {.work = demangle_all,
                               .receive = receive_results,
                               .context = demangling,
                               .memory = CHILD_MEMORY_BYTES,
                               .patience = PATIENCE};
    bool finished = confined_run(&job, err);
    demangling->cpu_used = job.cpu_used;
    if (demangling->results.length)
        return true;
    return finished ? error_no_memory(err) : false;
}

const char *demangling_result(const struct demangling *demangling, const char *name) {
    uint32_t id = table_find(&demangling->names, name, strlen(name));
    size_t place = id == TABLE_NONE ? 0 : *(size_t *)table_value(&demangling->names, id);
    return place ? demangling->results.data + place - 1 : NULL;
}

void demangling_release(struct demangling *demangling) {
    table_release(&demangling->names);
    buffer_release(&demangling->results);
}
