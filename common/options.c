#include "common/options.h"

#include <getopt.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

enum { MAX_OPTIONS = 48, FIRST_LONG_CODE = 256, CODE_VERSION = FIRST_LONG_CODE + MAX_OPTIONS };

void options_refuse(const struct usage *usage, const char *format, ...) {
    va_list args;
    va_start(args, format);
    fprintf(stderr, "%s: ", usage->command);
    vfprintf(stderr, format, args);
    va_end(args);
    fprintf(stderr, "\nSee '%s --help'.\n", usage->command);
    exit(EXIT_BAD_INPUT);
}

static void print_option(const struct option_spec *spec) {
    int width = spec->letter ? printf("  -%c, ", spec->letter) : printf("      ");
    width += printf("--%s %s", spec->name, spec->argument ? spec->argument : "");
    printf("%*s%s\n", width < 34 ? 34 - width : 1, "", spec->help);
}

static void print_help(const struct usage *usage) {
    printf("Usage: %s %s\n\n%s\n\nOptions:\n", usage->command, usage->synopsis, usage->summary);
    for (const struct option_spec *spec = usage->options; spec->name; spec++)
        print_option(spec);
    print_option(&(struct option_spec){.name = "help", .letter = 'h', .help = "Show this text"});
    print_option(&(struct option_spec){.name = "version", .help = "Show podprof's version"});
}

static void store(const struct usage *usage, const struct option_spec *spec, const char *value) {
    if (spec->flag) {
        *spec->flag = true;
    } else if (spec->text) {
        *spec->text = value;
    } else if (spec->number) {
        char *end;
        *spec->number = strtod(value, &end);
        if (end == value || *end || !isfinite(*spec->number) || *spec->number < 0)
            options_refuse(usage, "--%s needs a number, 0 or more, not \"%s\"", spec->name, value);
    } else {
        struct option_list *list = spec->list;
        if (!(list->items = reallocarray(list->items, list->count + 1, sizeof *list->items)))
            options_refuse(usage, "out of memory");
        list->items[list->count++] = value;
    }
}

static int code_of(const struct usage *usage, size_t index) {
    return usage->options[index].letter ? usage->options[index].letter : FIRST_LONG_CODE + (int)index;
}

int options_parse(const struct usage *usage, int argc, char **argv) {
    struct option longs[MAX_OPTIONS + 3] = {{"help", no_argument, NULL, 'h'},
                                            {"version", no_argument, NULL, CODE_VERSION}};
    char letters[2 * MAX_OPTIONS + 4] = "+:h", *next_letter = letters + strlen(letters);
    size_t count = 0;
    for (const struct option_spec *spec = usage->options; spec->name && count < MAX_OPTIONS; spec++, count++) {
        longs[count + 2] =
            (struct option){spec->name, spec->flag ? no_argument : required_argument, NULL, code_of(usage, count)};
        if (spec->letter)
            next_letter += sprintf(next_letter, "%c%s", spec->letter, spec->flag ? "" : ":");
    }

    optind = 0;
    for (int code; (code = getopt_long(argc, argv, letters + !usage->stops_at_operand, longs, NULL)) != -1;) {
        if (code == ':')
            options_refuse(usage, "%s needs a value", argv[optind - 1]);
        if (code == '?')
            options_refuse(usage, "unknown option %s", argv[optind - 1]);
        if (code == 'h')
            print_help(usage);
        if (code == CODE_VERSION)
            printf("%.*s %s\n", (int)strcspn(usage->command, " "), usage->command, PODPROF_VERSION);
        if (code == 'h' || code == CODE_VERSION)
            exit(EXIT_FINE);
        for (size_t i = 0; i < count; i++)
            if (code == code_of(usage, i))
                store(usage, &usage->options[i], optarg);
    }
    if (optind < argc && !usage->takes_operands)
        options_refuse(usage, "unexpected argument \"%s\"", argv[optind]);
    return optind;
}
