/* podprof-wait: the sidecar's postStart hook. Every app waits for it, so it is a program of its own that loads libc
 * alone. A hook that fails has its container killed, so it succeeds whatever it finds. */
#include <limits.h>

#include "common/clock.h"
#include "common/options.h"
#include "contract/pod.h"

enum { WAIT_SECONDS = 5, WAIT_STEP_MICROSECONDS = 1000 };

int main(int argc, char **argv) {
    const char *volume = SHARED_FOLDER;
    const struct usage usage = {
        .command = WAIT_PROGRAM,
        .synopsis = "[options]",
        .summary = "Waits until the sidecar has published the agent, 5 seconds at most, and succeeds.",
        .options = (struct option_spec[]){{"volume", "DIR", "The sidecar's volume", .text = &volume}, {0}}};
    options_parse(&usage, argc, argv);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" VOLUME_READY_FILE, volume);
    int64_t deadline = clock_steady() + WAIT_SECONDS * SECOND;
    while (access(path, F_OK) != 0 && clock_steady() < deadline)
        usleep(WAIT_STEP_MICROSECONDS);
    return EXIT_FINE;
}
