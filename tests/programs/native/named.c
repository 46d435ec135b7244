/* Threads and processes that are named in each of the usual ways. */
#include <sys/prctl.h>
#include <sys/wait.h>

#include "tests/programs/native/work.h"

static pthread_barrier_t named;

FRAME void *pooled(void *unused) {
    pthread_barrier_wait(&named);
    burn(0.2);
    keep(malloc(8 << 20));
    nap(0.2);
    return unused;
}

FRAME void *names_itself(void *unused) {
    prctl(PR_SET_NAME, "flusher");
    burn(0.3);
    return unused;
}

FRAME void in_child(void) {
    prctl(PR_SET_NAME, "job-17");
    burn(0.3);
}

static void names(void) {
    enum { POOL = 3 };
    if (fork() == 0) {
        in_child();
        exit(0);
    }
    pthread_t threads[POOL + 1] = {[POOL] = spawn(names_itself, NULL)};
    pthread_barrier_init(&named, NULL, POOL + 1);
    for (int i = 0; i < POOL; i++) {
        char name[16];
        snprintf(name, sizeof name, "pool-%d-io%d", 9 + i, i);
        threads[i] = spawn(pooled, NULL);
        CHECK(pthread_setname_np(threads[i], name) == 0);
    }
    pthread_barrier_wait(&named);
    for (int i = 0; i <= POOL; i++)
        pthread_join(threads[i], NULL);
    wait(NULL);
}

/* More names than the agent keeps. */
static void endless_names(void) {
    for (int i = 0; i < 26 * 26; i++) {
        prctl(PR_SET_NAME, (char[]){'t', (char)('a' + i / 26), (char)('a' + i % 26), 0});
        burn(0.001);
    }
}

int main(int argc, char **argv) {
    static const struct scene scenes[] = {SCENE(names), SCENE(endless_names), {0}};
    return play(scenes, argc, argv);
}
