#include "agent/launcher/claims.h"

#include <stdio.h>

#include "agent/core/enroll.h"
#include "agent/exec/helpers.h"

int claims_open(const char *folder) {
    char path[FOLDER_MAX_BYTES + sizeof "/" PROTOCOL_CONTROL];
    snprintf(path, sizeof path, "%s/" PROTOCOL_CONTROL, folder);
    return open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

bool claims_take_seat(int fd) {
    for (off_t seat = 0; seat < MOST_HELPERS; seat++) {
        if (seats_are_in_use(fd, seat, 1))
            continue;
        fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK, .l_start = seat, .l_len = 1});
        return true;
    }
    return false;
}

void claims_take(int fd, pid_t pid) {
    fcntl(fd, F_SETLK, &(struct flock){.l_type = F_RDLCK, .l_start = MOST_HELPERS + pid, .l_len = 1});
}

pid_t claims_find_holder(int fd, pid_t pid) {
    struct flock lock = {.l_type = F_WRLCK, .l_start = MOST_HELPERS + pid, .l_len = 1};
    return fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK && lock.l_pid > 0 ? lock.l_pid : 0;
}
