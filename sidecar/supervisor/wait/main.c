/* podprof-wait: the sidecar's postStart hook. Every app waits for it, so it is a program of its own that loads libc
 * alone. A hook that fails has its container killed, so it succeeds whatever it finds. */
#include <limits.h>
#include <sys/wait.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/options.h"
#include "contract/pod.h"

enum { WAIT_SECONDS = 5, WAIT_STEP_MICROSECONDS = 1000, PLACING_SECONDS = 60 };

/* An app can start without its agent, but not without the launcher in front of its command. */
static void place_launchers(void) {
    AUTO(buffer_release) struct buffer sidecar = {0};
    pid_t child = file_beside_program(SIDECAR_PROGRAM, &sidecar, &(struct error){0}) ? fork() : -1;
    if (child == 0) {
        alarm(PLACING_SECONDS);
        execl(sidecar.data, sidecar.data, "place", NULL);
        _exit(EXIT_FINDING);
    }
    if (child > 0)
        waitpid(child, NULL, 0);
}

int main(int argc, char **argv) {
    const char *volume = SHARED_FOLDER;
    const struct usage usage = {
        .command = WAIT_PROGRAM,
        .synopsis = "[options]",
        .summary = "Waits until the sidecar has published the agent. After 5 seconds it places the launchers itself. "
                   "It always succeeds.",
        .options = (struct option_spec[]){{"volume", "DIR", "The sidecar's volume", .text = &volume}, {0}}};
    options_parse(&usage, argc, argv);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" VOLUME_READY_FILE, volume);
    int64_t deadline = clock_steady() + WAIT_SECONDS * SECOND;
    while (access(path, F_OK) != 0 && clock_steady() < deadline)
        usleep(WAIT_STEP_MICROSECONDS);
    if (access(path, F_OK) != 0)
        place_launchers();
    return EXIT_FINE;
}
