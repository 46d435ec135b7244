/* Prints how many threads the process has once it has made a second, after the scene has made that hard. */
#include <dirent.h>
#include <signal.h>
#include <sys/wait.h>

#include "tests/programs/native/work.h"

#ifdef THREAD_LOCAL_BYTES
__thread char room[THREAD_LOCAL_BYTES];
#endif

static volatile sig_atomic_t handled;

static void fork_and_wait(int signal) {
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    waitpid(child, NULL, 0);
    if (signal)
        handled++;
}

static void forks_in_handler(void) {
    signal(SIGALRM, fork_and_wait);
    for (int turn = 0; turn < 20; turn++) {
        ualarm(20 + 5 * turn, 0);
        while (handled == turn)
            fork_and_wait(0);
    }
}

static void nothing(void) {}

static void *stay(void *unused) {
    pause();
    return unused;
}

int main(int argc, char **argv) {
    static const struct scene scenes[] = {SCENE(forks_in_handler), SCENE(nothing), {0}};
    play(scenes, argc, argv);
    spawn(stay, NULL);
    DIR *folder = opendir("/proc/self/task");
    CHECK(folder);
    int count = -2;
    while (readdir(folder))
        count++;
    printf("%d\n", count);
    return closedir(folder);
}
