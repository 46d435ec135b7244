#include "agent/launcher/command.h"

#include "contract/image_record.h"
#include "contract/pod.h"

static int count_words(const char *line) {
    int fields = 1;
    for (; *line; line++)
        fields += *line == ' ';
    return fields - RECORD_FIRST_WORD;
}

/* The result points into `line`. */
static char **replace_words(int *argc, char **argv, int old_count, char *line) {
    int new_count = count_words(line), kept = *argc - 1 - old_count;
    char **words = old_count < 0 || new_count < 0 || kept < 0 ? NULL : calloc(1 + new_count + kept + 1, sizeof *words);
    if (!words) {
        free(line);
        return argv;
    }
    words[0] = argv[0];
    for (int field = 0; field < RECORD_FIRST_WORD + new_count; field++) {
        char *text = image_record_take_field(&line);
        if (field == RECORD_PRELOAD && text && *text)
            setenv(PRELOAD_VARIABLE, text, 1);
        else if (field >= RECORD_FIRST_WORD)
            words[1 + field - RECORD_FIRST_WORD] = text;
    }
    memcpy(words + 1 + new_count, argv + 1 + old_count, kept * sizeof *words);
    *argc = 1 + new_count + kept;
    return words;
}

char **command_for_current_image(int *argc, char **argv) {
    const char *record = getenv(IMAGE_RECORD_VARIABLE), *new_images = getenv(NEW_IMAGES_VARIABLE);
    char *container = record && new_images ? strndup(record, strcspn(record, " ")) : NULL;
    char *line = container ? image_record_copy_line(new_images, container) : NULL;
    if (line)
        argv = replace_words(argc, argv, count_words(record), line);
    free(container);
    unsetenv(IMAGE_RECORD_VARIABLE);
    unsetenv(NEW_IMAGES_VARIABLE);
    unsetenv(EMPTY_PRELOAD_VARIABLE);
    return argv;
}
