/* podprof-sidecar: runs the supervisor and its worker, or asks them for their status. */
#include <errno.h>
#include <signal.h>
#include <string.h>

#include "common/file.h"
#include "common/log.h"
#include "common/options.h"
#include "contract/capture.h"
#include "sidecar/schedule/capture.h"
#include "sidecar/status/socket.h"
#include "sidecar/supervisor/supervisor.h"
#include "sidecar/supervisor/volume.h"
#include "sidecar/worker.h"

struct settings {
    struct sidecar_config config;
    struct error mistake;
    bool valid;
};

static void read_settings(struct settings *settings) {
    const char *json = getenv(SIDECAR_CONFIG_VARIABLE);
    settings->valid = sidecar_config_parse(json ?: "", &settings->config, &settings->mistake);
    if (!json)
        error_set(&settings->mistake, EINVAL, SIDECAR_CONFIG_VARIABLE " is not set");
    else if (!settings->valid)
        error_wrap(&settings->mistake, SIDECAR_CONFIG_VARIABLE);
}

static void release_settings(struct settings *settings) {
    sidecar_config_release(&settings->config);
}

static int print_status(const char *volume) {
    AUTO(buffer_release) struct buffer status = {0};
    struct error err;
    if (!status_socket_ask(volume, &status, &err)) {
        log_plainly(SIDECAR_PROGRAM, LOG_LEVEL_INFO);
        log_error("the worker does not answer (%s); the podprof container's log says why", err.text);
        return EXIT_FINDING;
    }
    fputs(status.data, stdout);
    return EXIT_FINE;
}

static int print_captured(const char *volume, const char *name) {
    AUTO(buffer_release) struct buffer profile = {0};
    struct error err;
    if (capture_read_kept(volume, name, &profile, &err) &&
        file_write_fd(STDOUT_FILENO, profile.data, profile.length, &err))
        return EXIT_FINE;
    log_plainly(SIDECAR_PROGRAM, LOG_LEVEL_INFO);
    log_error("%s", err.text);
    return EXIT_FINDING;
}

static int place_launchers(const struct sidecar_config *config) {
    struct error err;
    if (volume_place_launchers(config, &err))
        return EXIT_FINE;
    log_error("%s", err.text);
    return EXIT_FINDING;
}

static int run_worker(void *context, int intake_fd, unsigned restarts) {
    const struct settings *settings = context;
    return worker_run(&settings->config, settings->valid ? NULL : &settings->mistake, intake_fd, restarts);
}

/* An exit would keep the pod's other containers from starting. */
static int stay_out_of_the_way(const struct error *why) {
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    sigaddset(&ending, SIGINT);
    sigprocmask(SIG_BLOCK, &ending, NULL);
    log_error("Nothing is profiled: %s. The app runs on. Mend that, and make the pod again.", why->text);
    sigwait(&ending, &(int){0});
    return EXIT_FINE;
}

static int run(struct settings *settings, const struct usage *usage) {
    const struct sidecar_config *config = &settings->config;
    bool in_pod = *config->pod && !config->for_podprof_run;
    if (config->for_podprof_run)
        log_plainly("podprof", LOG_LEVEL_WARNING);
    if (!settings->valid && !in_pod)
        options_refuse(usage, "%s", settings->mistake.text);
    /* Whatever else is wrong, the containers need the files that their LD_PRELOAD and commands name. */
    if (!config->container_count)
        return stay_out_of_the_way(&settings->mistake);
    const struct supervisor_options options = {config, run_worker, settings};
    struct error err;
    if (supervisor_run(&options, &err))
        return EXIT_FINE;
    if (in_pod)
        return stay_out_of_the_way(&err);
    log_error("%s", err.text);
    return EXIT_FINDING;
}

int main(int argc, char **argv) {
    AUTO(release_settings) struct settings settings = {0};
    read_settings(&settings);
    const char *volume = settings.config.volume;
    const struct usage usage = {
        .command = SIDECAR_PROGRAM,
        .synopsis = "[run|status|captured CONTAINER/TYPE|place] [options]",
        .summary = "Profiles a pod's containers and uploads the profiles. PODPROF_CONFIG holds its settings.\n\n"
                   "Commands:\n"
                   "  run      Do the work (the default)\n"
                   "  status   Print each container's state, the uploads and any problems, as JSON\n"
                   "  captured Print a profile that the last capture kept\n"
                   "  place    Only give each container its launcher",
        .options =
            (struct option_spec[]){{"volume", "DIR", "For status and captured: the sidecar's volume", .text = &volume},
                                   {0}},
        .takes_operands = true};
    int first = options_parse(&usage, argc, argv);
    const char *command = first < argc ? argv[first] : "run";
    if (strcmp(command, CAPTURED_COMMAND) == 0) {
        if (first + 2 != argc)
            options_refuse(&usage, "name one profile, as CONTAINER/TYPE");
        return print_captured(volume, argv[first + 1]);
    }
    if (first + 1 < argc)
        options_refuse(&usage, "unexpected \"%s\"", argv[first + 1]);
    if (strcmp(command, "status") == 0)
        return print_status(volume);
    if (strcmp(command, "place") == 0)
        return place_launchers(&settings.config);
    if (strcmp(command, "run") != 0)
        options_refuse(&usage, "unknown command \"%s\"", command);
    return run(&settings, &usage);
}
