#include "agent/runtimes/python/tasks/imports.h"

#include "agent/core/agent.h"
#include "agent/core/link.h"
#include "agent/runtimes/python/tasks/fields.h"

#define ENTRY_PREFIX "PyInit_"
enum { MAX_SLOTS = 8 };

typedef void *module_entry(void);

struct slot {
    int kind;
    void *value;
};

struct watched {
    const char *name;
    module_entry *real_entry, *our_entry;
    int (*last_step)(void *module);
    module_adopter *adopt;
    struct slot slots[MAX_SLOTS];
};

static const void *definition_type;
static void *(*real_dlsym)(void *library, const char *name);

/* A module that is made in several steps gets one more. */
static void add_last_step(struct watched *watched, void *definition) {
    struct slot **slots = (struct slot **)field_in(definition, MODULE_DEFINITION_SLOTS);
    size_t count = 0;
    while (*slots && (*slots)[count].kind)
        count++;
    if (!count || *slots == watched->slots || count + 2 > MAX_SLOTS)
        return;
    memcpy(watched->slots, *slots, count * sizeof **slots);
    watched->slots[count] = (struct slot){MODULE_SLOT_EXEC, watched->last_step};
    *slots = watched->slots;
}

static void *enter(struct watched *watched) {
    void *made = watched->real_entry();
    if (made && type_in(made) == definition_type)
        add_last_step(watched, made);
    else if (made)
        watched->adopt(made);
    return made;
}

#define WATCHED(module)                                                                                                \
    static struct watched module;                                                                                      \
    static void *enter_##module(void) {                                                                                \
        return enter(&(module));                                                                                       \
    }                                                                                                                  \
    static int finish_##module(void *made) {                                                                           \
        (module).adopt(made);                                                                                          \
        return 0;                                                                                                      \
    }                                                                                                                  \
    static struct watched module = {"_" #module, .our_entry = enter_##module, .last_step = finish_##module}
WATCHED(asyncio);
WATCHED(greenlet);

static struct watched *watched_named(const char *name) {
    if (strcmp(name, asyncio.name) == 0)
        return &asyncio;
    return strcmp(name, greenlet.name) == 0 ? &greenlet : NULL;
}

/* A second copy of a module, from another file, is left alone. */
static module_entry *stand_in_for(struct watched *watched, module_entry *entry) {
    if (!entry || (watched->real_entry && watched->real_entry != entry))
        return entry;
    watched->real_entry = entry;
    return watched->our_entry;
}

static void *our_dlsym(void *library, const char *name) {
    bool is_entry = strncmp(name, ENTRY_PREFIX, strlen(ENTRY_PREFIX)) == 0;
    struct watched *watched = is_entry ? watched_named(name + strlen(ENTRY_PREFIX)) : NULL;
    if (!watched)
        return real_dlsym(library, name); /* a jump, as dlsym looks at who has called it */
    return stand_in_for(watched, real_dlsym(library, name));
}

static void watch_built_in_modules(void) {
    struct built_in {
        const char *name;
        module_entry *entry;
    } **table = link_find("PyImport_Inittab");
    for (struct built_in *each = table ? *table : NULL; each && each->name; each++) {
        struct watched *watched = watched_named(each->name);
        if (watched)
            each->entry = stand_in_for(watched, each->entry);
    }
}

void python_watch_imports(module_adopter *adopt_asyncio, module_adopter *adopt_greenlet) {
    asyncio.adopt = adopt_asyncio;
    greenlet.adopt = adopt_greenlet;
    definition_type = link_find("PyModuleDef_Type");
    if (!definition_type)
        return;
    watch_built_in_modules();
    real_dlsym = link_find("dlsym");
    link_redirect(&(struct link_redirect){"dlsym", real_dlsym, our_dlsym, (const void *)python.evaluator.start}, 1);
}
