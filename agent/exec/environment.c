#include "agent/exec/environment.h"

#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "contract/pod.h"
#include "contract/preload_list.h"

enum { PRELOAD_ENTRY_BYTES = 4096 };

size_t environment_count(char *const *variables) {
    size_t count = 0;
    while (variables && variables[count])
        count++;
    return count;
}

const char *entry_value(const char *entry, const char *name) {
    for (; *name; name++, entry++)
        if (*entry != *name)
            return NULL;
    return *entry == '=' ? entry + 1 : NULL;
}

static const char *find_entry(char *const *variables, const char *name) {
    for (; variables && *variables; variables++)
        if (entry_value(*variables, name))
            return *variables;
    return NULL;
}

const char *environment_value(char *const *variables, const char *name) {
    return entry_value(find_entry(variables, name) ?: "", name);
}

bool entry_disables(const char *entry) {
    const char *value = entry_value(entry, DISABLE_VARIABLE);
    return value && value[0] && strcmp(value, "0") != 0;
}

bool environment_disables(char *const *variables) {
    return entry_disables(find_entry(variables, DISABLE_VARIABLE) ?: "");
}

/* The kernel's array lies between this frame and the random bytes that it puts at the top of the stack. */
static bool is_kernels_array(char **variables) {
    return (void *)variables > __builtin_frame_address(0) && (unsigned long)variables < getauxval(AT_RANDOM);
}

/* Some programs find the auxiliary vector just past the kernel's array, so there the array's end must stay where it is,
 * and its start moves instead. Whoever still holds the old start sees the first entry twice. */
static void remove_entry(size_t index) {
    char **variables = environ;
    if (!is_kernels_array(variables)) {
        memmove(&variables[index], &variables[index + 1], (environment_count(variables) - index) * sizeof *variables);
        return;
    }
    memmove(&variables[1], &variables[0], index * sizeof *variables);
    variables[0] = variables[1] ?: variables[0];
    environ = &variables[1];
}

/* The kernel's text stays as it is, so that /proc/PID/environ tells what was loaded. But the last entry must stay in
 * that text, since a program that writes its title there takes that entry's end for the end of its room. */
static char *room_to_rewrite(size_t index) {
    static char elsewhere[PRELOAD_ENTRY_BYTES];
    if (!environ[index + 1] || strlen(environ[index]) >= sizeof elsewhere)
        return environ[index];
    return memmove(elsewhere, environ[index], sizeof PRELOAD_VARIABLE);
}

bool environment_hide_agent(const char *agent) {
    for (size_t index = environment_count(environ); index--;) {
        const char *list = entry_value(environ[index], PRELOAD_VARIABLE);
        const char *library = list ? preload_list_find(list, agent) : NULL;
        if (!library)
            continue;
        char *entry = room_to_rewrite(index);
        if (preload_list_remove(entry + sizeof PRELOAD_VARIABLE, list, library))
            environ[index] = entry;
        else
            remove_entry(index);
        return true;
    }
    return false;
}
