/* Runs a command as the first process of a new pid namespace, and in the same mount namespace. */
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
    if (argc < 2 || unshare(CLONE_NEWPID) != 0)
        return 2;
    if (fork() == 0)
        return execv(argv[1], argv + 1);
    int status = 0;
    return wait(&status) < 0 || status != 0;
}
