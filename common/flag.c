#include "common/flag.h"

#include <string.h>

#include "common/cleanup.h"

bool flag_parse(const char *text, bool *flag) {
    static const char spaces[] = " \t\r\n";
    static const char *const pairs[] = {"false", "true", "no", "yes", "n",        "y",
                                        "off",   "on",   "0",  "1",   "disabled", "enabled"};
    text += strspn(text, spaces);
    size_t length = strcspn(text, spaces);
    for (size_t i = 0; i < COUNT_OF(pairs) && !text[length + strspn(text + length, spaces)]; i++) {
        if (strlen(pairs[i]) == length && strncasecmp(pairs[i], text, length) == 0) {
            *flag = i % 2;
            return true;
        }
    }
    return false;
}
