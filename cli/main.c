/* podprof: picks the subcommand. */
#include <string.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "common/buffer.h"
#include "common/log.h"
#include "common/options.h"

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"run", command_run, "Profile a command on this machine"},
    {"check", command_check, "Judge manifests by the version policy"},
    {"inject", command_inject, "Write the injection into manifests"},
    {"doctor", command_doctor, "Find out why a workload has no profiles"},
    {"audit", command_audit, "Report on a whole cluster"},
    {"pause", command_pause, "Stop sampling in running pods"},
    {"resume", command_resume, "Start sampling again"},
    {"capture", command_capture, "Profile one running pod now"},
    {"ui", command_ui, "Open the collector's page"},
    {"diff", command_diff, "Compare two versions or two files"},
    {"verdict", command_verdict, "Judge a release: did it get slower, where, and how surely"},
    {"export", command_export, "Download profiles"},
    {"symbols", command_symbols, "Upload debug files, to name stripped programs' frames"},
};

int main(int argc, char **argv) {
    log_plainly("podprof", LOG_LEVEL_INFO);
    atexit(output_check);
    AUTO(buffer_release) struct buffer summary = {0};
    buffer_append_text(&summary, "Continuous profiling for Kubernetes workloads.\n\nCommands:");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        buffer_printf(&summary, "\n  %-8s %s", commands[i].name, commands[i].summary);
    const struct usage usage = {.command = "podprof",
                                .synopsis = "COMMAND [options]",
                                .summary = buffer_text(&summary),
                                .options = (struct option_spec[]){{0}},
                                .takes_operands = true,
                                .stops_at_operand = true};
    int first = options_parse(&usage, argc, argv);
    if (first == argc)
        options_refuse(&usage, "name a command");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(argv[first], commands[i].name) == 0)
            return commands[i].run(argc - first, argv + first);
    options_refuse(&usage, "unknown command \"%s\"", argv[first]);
}
