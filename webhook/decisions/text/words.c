#include "webhook/decisions/text/words.h"

#include <ctype.h>
#include <limits.h>
#include <sys/param.h>

enum { COMPARED_BYTES = 64 };

struct span span_trim(struct span span) {
    for (; span.length && isspace((unsigned char)*span.at); span.at++)
        span.length--;
    while (span.length && isspace((unsigned char)span.at[span.length - 1]))
        span.length--;
    return span;
}

bool words_next(const char **list, struct span *item) {
    static const char separators[] = ", \t\r\n";
    item->at = *list + strspn(*list, separators);
    item->length = strcspn(item->at, separators);
    *list = item->at + item->length;
    return item->length > 0;
}

int words_find(const char *const *words, struct span word) {
    for (int i = 0; word.length && words[i]; i++)
        if ((words[i][0] | 0x20) == (word.at[0] | 0x20) && strlen(words[i]) == word.length &&
            strncasecmp(words[i], word.at, word.length) == 0)
            return i;
    return -1;
}

unsigned words_distance(struct span one, struct span other) {
    size_t rows = MIN(one.length, COMPARED_BYTES), columns = MIN(other.length, COMPARED_BYTES);
    unsigned char edits[COMPARED_BYTES + 1][COMPARED_BYTES + 1];
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                edits[i][j] = (unsigned char)(i + j);
                continue;
            }
            int differs = tolower((unsigned char)one.at[i - 1]) != tolower((unsigned char)other.at[j - 1]);
            int best = MIN(edits[i - 1][j - 1] + differs, MIN(edits[i - 1][j], edits[i][j - 1]) + 1);
            if (i > 1 && j > 1 && one.at[i - 1] == other.at[j - 2] && one.at[i - 2] == other.at[j - 1])
                best = MIN(best, edits[i - 2][j - 2] + 1);
            edits[i][j] = (unsigned char)best;
        }
    }
    return edits[rows][columns];
}

const char *words_nearest(const char *const *words, struct span word) {
    const char *nearest = words[0];
    for (unsigned fewest = UINT_MAX; *words; words++) {
        struct span candidate = span_of(*words);
        unsigned edits = words_distance(candidate, word);
        /* "port" means "pprof-port", however many letters it lacks. */
        if (edits > 2 && word.length >= 3 &&
            (memmem(candidate.at, candidate.length, word.at, word.length) ||
             memmem(word.at, word.length, candidate.at, candidate.length)))
            edits = 2;
        if (edits < fewest) {
            fewest = edits;
            nearest = *words;
        }
    }
    return nearest;
}
