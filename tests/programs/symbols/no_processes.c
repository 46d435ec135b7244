/* Preloaded, it makes posix_spawn fail with EAGAIN while the file that $SHORTAGE_FILE names exists. */
#include <dlfcn.h>
#include <errno.h>
#include <spawn.h>
#include <stdlib.h>
#include <unistd.h>

int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *file_actions,
                const posix_spawnattr_t *attrp, char *const argv[], char *const envp[]) {
    const char *sign = getenv("SHORTAGE_FILE");
    if (sign && access(sign, F_OK) == 0)
        return EAGAIN;
    __typeof__(posix_spawn) *real = dlsym(RTLD_NEXT, "posix_spawn");
    return real(pid, path, file_actions, attrp, argv, envp);
}
