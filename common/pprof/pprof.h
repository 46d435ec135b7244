/* pprof.h: a profile in memory, to build, merge and write. Start from {0}.
 *
 * Everything is stored once: asking again for the same string, function, mapping, location or set of labels gives the
 * same id, and samples with the same stack and labels add up. Id 0 is "none", and for strings "". When memory runs
 * out, `failed` is set, calls return 0, and pprof_write reports it; so a caller may add freely and check once. */
#pragma once

#include <stdint.h>

#include "common/error.h"
#include "common/table.h"

enum {
    PPROF_MAX_COLUMNS = 8,
    PPROF_MAX_INLINED = 256, /* lines of one location */
    PPROF_MAX_LABELS = 100,  /* of one sample */
    /* The rest bound a file that is read. Frames are counted with those that are inlined. */
    PPROF_MAX_BYTES = 16 * 1024 * 1024, /* once expanded */
    PPROF_MAX_DEPTH = 16384,
    PPROF_MAX_FRAMES = 4 * 1024 * 1024, /* of all stacks together */
    PPROF_MAX_STRING_BYTES = 16384,     /* a longer one is cut */
};

/* A heap sample's numeric label: how many seconds its process had run. */
#define PPROF_PROCESS_AGE "process_age"

/* In these four, names, files, types, units, keys and texts are ids from pprof_string. */
struct pprof_column {
    uint32_t type, unit;
};
struct pprof_function {
    uint32_t name, system_name, file, start_line;
};
enum { PPROF_HAS_FUNCTIONS = 1, PPROF_HAS_FILES = 2, PPROF_HAS_LINES = 4, PPROF_HAS_INLINED = 8 };
struct pprof_mapping {
    uint64_t start, limit, file_offset;
    uint32_t file, build_id;
    uint64_t has; /* of PPROF_HAS_ */
};
struct pprof_label {
    uint32_t key, text;
    int64_t number; /* with `unit`, when there is no text */
    uint64_t unit;
};

struct pprof_line {
    uint32_t function, line;
};
struct pprof_location {
    uint64_t address;
    uint32_t mapping, line_count;
    struct pprof_line lines[]; /* the innermost inlined function first */
};
struct pprof_sample {
    const uint32_t *locations; /* the leaf first */
    size_t depth;
    uint32_t labels;
    int64_t *values; /* one for each column */
};

struct pprof {
    int64_t time_nanos, duration_nanos; /* the caller sets these */
    int64_t period;
    struct pprof_column period_type, columns[PPROF_MAX_COLUMNS];
    size_t column_count;
    bool failed;
    /* Read-only. Ids run from 1 to each table's count, and sample indexes from 0. */
    struct table strings, functions, mappings, locations, label_sets, samples, comments;
    /* private */
    struct table mapping_starts;
    struct buffer key;
};

/* Leaves it as {0}. Suits AUTO. */
void pprof_release(struct pprof *profile);
/* The memory that it holds, for budgets. */
size_t pprof_bytes(const struct pprof *profile);

/* ---- Building ---- */

/* Add every column before the first sample. The last one is the amount. */
void pprof_add_column(struct pprof *profile, const char *type, const char *unit);
void pprof_set_period(struct pprof *profile, const char *type, const char *unit, int64_t period);
void pprof_add_comment(struct pprof *profile, const char *text);

/* NULL is "". Ill-formed UTF-8 and NUL become '?'. */
uint32_t pprof_string(struct pprof *profile, const char *text);
uint32_t pprof_string_bytes(struct pprof *profile, const char *text, size_t length);
uint32_t pprof_add_function(struct pprof *profile, struct pprof_function function);
/* Readers take the first mapping for the main program. */
uint32_t pprof_add_mapping(struct pprof *profile, struct pprof_mapping mapping);
uint32_t pprof_add_location(struct pprof *profile, uint32_t mapping, uint64_t address, const struct pprof_line *lines,
                            size_t line_count);
/* A location with one line and no address: an interpreter's frame, or `[lost]`. `file` may be NULL. */
uint32_t pprof_add_frame(struct pprof *profile, const char *name, const char *file, uint32_t line);
/* Stands for an address with no function: it goes by the file that holds it, as in `go tool pprof`. `binary` is a
 * string's id. */
uint32_t pprof_add_binary_frame(struct pprof *profile, uint32_t binary);
/* The root of the stacks whose label has that value, which is "" for those without it. */
uint32_t pprof_add_group_frame(struct pprof *profile, const char *key, const char *value);
/* The order of the labels does not matter. */
uint32_t pprof_add_labels(struct pprof *profile, const struct pprof_label *labels, size_t count);
/* `labels` comes from pprof_add_labels, or is 0. */
void pprof_add_sample(struct pprof *profile, const uint32_t *locations, size_t depth, uint32_t labels,
                      const int64_t *values);

/* Appends the gzipped file. Samples whose values are all zero are left out. */
MUST_USE bool pprof_write(const struct pprof *profile, struct buffer *out, struct error *err);

/* ---- Looking. Pointers last until the next addition. ---- */

const char *pprof_text(const struct pprof *profile, uint32_t string);
/* Indexes run from 0. */
const char *pprof_comment(const struct pprof *profile, uint32_t index);
const struct pprof_function *pprof_function(const struct pprof *profile, uint32_t id);
const struct pprof_mapping *pprof_mapping(const struct pprof *profile, uint32_t id);
const struct pprof_location *pprof_location(const struct pprof *profile, uint32_t id);
const struct pprof_label *pprof_labels(const struct pprof *profile, uint32_t id, size_t *count);
struct pprof_sample pprof_sample(const struct pprof *profile, uint32_t index);
/* The sum of the last column. */
int64_t pprof_total(const struct pprof *profile);

/* Values come from outside, so their sums stop at the ends of the range. */
static inline int64_t pprof_sum(int64_t left, int64_t right) {
    int64_t sum;
    return __builtin_add_overflow(left, right, &sum) ? (left < 0 ? INT64_MIN : INT64_MAX) : sum;
}

static inline int64_t pprof_product(int64_t value, int64_t factor) {
    int64_t product;
    return __builtin_mul_overflow(value, factor, &product) ? ((value < 0) == (factor < 0) ? INT64_MAX : INT64_MIN)
                                                           : product;
}

/* How many nanoseconds the unit is; 0 if it is not a time. */
int64_t pprof_unit_nanoseconds(const char *unit, size_t length);

/* ---- Reading, merging and subtracting ---- */

/* Changes a decoded file (file.h) before it is merged. The limits on frames apply to the result. */
struct pprof_file;
struct pprof_editor {
    bool (*edit)(void *context, struct pprof_file *file, struct error *err); /* or NULL */
    void *context;
};

/* By the samples' labels. Any may be NULL. */
struct pprof_choice {
    const char *process, *thread; /* keeps the samples with these names */
    const char *group_key;        /* gives each stack a root that shows its value of that label */
};

/* Which of a file's columns is its amount, and so becomes the last. */
enum pprof_amount {
    PPROF_AMOUNT_LAST,
    PPROF_AMOUNT_DEFAULT,  /* the one that its default_sample_type names, if any */
    PPROF_AMOUNT_MEASURED, /* the same, but a count does not displace a time or a size, which other files add to */
};

struct pprof_merging {
    enum pprof_amount amount;
    bool subtract;    /* the values and the duration count against what is there */
    bool amount_only; /* keeps the default column alone, with times in nanoseconds, so that any agents' files mix */
    bool names_only;  /* a location becomes one function's name: no inlining, lines, addresses or labels */
    bool by_age;      /* keeps the samples whose PPROF_PROCESS_AGE is at least min_age and under max_age */
    int64_t min_age, max_age;
    struct pprof_choice choice;
    const char *without_root; /* leaves out the stacks that have this function as their root */
    size_t max_decoded_bytes; /* 0 is the default. The limits on bytes and frames scale with it */
    struct pprof_editor editor;
};

/* Adds a file, gzipped or not, to `profile`; an empty one takes the file's columns and period. Durations add up and
 * the earliest time stays. `how` may be NULL. A broken file (EINVAL), one past a limit (EFBIG) or one whose columns
 * have other units (EDOM) changes nothing. */
MUST_USE bool pprof_merge(struct pprof *profile, const void *file, size_t size, const struct pprof_merging *how,
                          struct error *err);

struct pprof_summary {
    int64_t total; /* of the PPROF_AMOUNT_MEASURED, with times in nanoseconds */
    char unit[32];
    int64_t time_nanos, duration_nanos;
    int64_t min_age, max_age; /* of PPROF_PROCESS_AGE; -1 when no sample has it */
};
/* Checks a file as pprof_merge does, and builds nothing. */
MUST_USE bool pprof_summarize(const void *file, size_t size, struct pprof_summary *out, struct error *err);
