#include "sidecar/profiling/names.h"

#include <string.h>
#include <unistd.h>

bool names_read(int segment_fd, uint32_t place, struct name_pair *name) {
    if (place == 0 || place >= NAMES_WORDS)
        return false;
    struct name head;
    char bytes[sizeof head + 2 * NAME_MAX_BYTES];
    off_t offset = (off_t)(offsetof(struct segment, names) + place * sizeof(uint64_t));
    if (pread(segment_fd, bytes, sizeof bytes, offset) != sizeof bytes)
        return false;
    memcpy(&head, bytes, sizeof head);
    if (head.first_length > NAME_MAX_BYTES || head.second_length > NAME_MAX_BYTES)
        return false;
    name->flags = head.flags;
    name->first_length = head.first_length;
    name->second_length = head.second_length;
    *(char *)mempcpy(name->first, bytes + sizeof head, head.first_length) = '\0';
    *(char *)mempcpy(name->second, bytes + sizeof head + head.first_length, head.second_length) = '\0';
    return true;
}

bool names_script_function(const struct name_pair *name, struct script_function *function) {
    size_t path_size = strlen(name->second) + 1;
    if (name->second[0] != '/' || name->second_length != path_size + sizeof *function)
        return false;
    memcpy(function, name->second + path_size, sizeof *function);
    return true;
}
