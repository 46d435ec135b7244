/* options.h: reads a command line from a table, and gives every program the same --help, --version and errors. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/cleanup.h"

enum exit_status { EXIT_FINE = 0, EXIT_FINDING = 1, EXIT_BAD_INPUT = 2 };

struct option_list {
    const char **items; /* the caller frees the array */
    size_t count;
};

/* Set exactly one of flag, text, number and list. What is there already is the default. */
struct option_spec {
    const char *name, *argument, *help; /* "policy", "FILE", "The version policy" */
    char letter;                        /* the short form, or 0 */
    bool *flag;
    const char **text;
    double *number; /* never negative */
    struct option_list *list;
};

struct usage {
    const char *command;  /* "podprof check" */
    const char *synopsis; /* "-f PATH... [options]" */
    const char *summary;
    const struct option_spec *options; /* ends with {0} */
    bool takes_operands;
    bool stops_at_operand; /* for a command line that holds another */
};

/* Returns the index of the first operand in argv, which it may reorder. Exits on --help, --version or a mistake. */
int options_parse(const struct usage *usage, int argc, char **argv);
/* Says what is wrong and where help is, and exits with EXIT_BAD_INPUT. */
__attribute__((noreturn)) PRINTF_LIKE(2) void options_refuse(const struct usage *usage, const char *format, ...);
