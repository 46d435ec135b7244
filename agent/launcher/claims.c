#include "agent/launcher/claims.h"

#include "agent/exec/helpers.h"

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
