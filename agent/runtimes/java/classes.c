#include "agent/runtimes/java/classes.h"

#include "agent/runtimes/java/stream.h"

enum { MAX_FIELDS = 256, MAX_CLASSES = 1 << 16 };

static const struct java_layout *const vm = &java_layout;

static bool symbol_is(struct prober *prober, uintptr_t symbol, const char *text) {
    size_t length = strlen(text);
    return peek_short(prober, symbol + vm->symbol_length) == length &&
           memory_readable(prober, symbol + vm->symbol_text, length) &&
           memcmp((const void *)(symbol + vm->symbol_text), text, length) == 0;
}

bool java_class_is(struct prober *prober, uintptr_t class, const char *name) {
    return symbol_is(prober, peek_word(prober, class + vm->class_name), name);
}

/* A class's list of fields: those that it declares, and then those that the VM has added. */
struct field_list {
    struct java_stream stream;
    uint32_t declared, added;
};

struct field {
    uint32_t name, offset;
};

static struct field_list fields_of(struct prober *prober, uintptr_t class) {
    struct field_list list = {.stream = {prober, peek_word(prober, class + vm->class_fields) + sizeof(int32_t), false}};
    list.declared = stream_unsigned(&list.stream);
    list.added = stream_unsigned(&list.stream);
    if (list.declared > MAX_FIELDS)
        list.declared = list.added = 0;
    return list;
}

static struct field next_field(struct field_list *list) {
    enum { OPTIONAL_ITEMS = 1 << 0 | 1 << 2 | 1 << 4 }; /* initial value, generic signature, contention group */
    enum { NAME, SIGNATURE, OFFSET, ACCESS, FLAGS, ITEMS };
    uint32_t items[ITEMS];
    for (unsigned i = 0; i < ITEMS; i++)
        items[i] = stream_unsigned(&list->stream);
    for (int left = __builtin_popcount(items[FLAGS] & OPTIONAL_ITEMS); left; left--)
        stream_unsigned(&list->stream);
    return list->stream.failed ? (struct field){0} : (struct field){items[NAME], items[OFFSET]};
}

uint32_t java_field_offset(uintptr_t class, const char *name) {
    struct prober prober = {0};
    struct field_list list = fields_of(&prober, class);
    uintptr_t symbols = peek_word(&prober, class + vm->class_pool) + vm->pool_bytes;
    for (uint32_t i = 0; i < list.declared; i++) {
        struct field field = next_field(&list);
        if (symbol_is(&prober, peek_word(&prober, symbols + field.name * WORD), name))
            return field.offset;
    }
    return 0;
}

uint32_t java_added_field_offset(uintptr_t class, uint32_t index) {
    struct prober prober = {0};
    struct field_list list = fields_of(&prober, class);
    if (index >= list.added)
        return 0;
    for (uint32_t i = 0; i < list.declared + index; i++)
        next_field(&list);
    return next_field(&list).offset;
}

/* A loader's list runs from the newest class to the oldest. A class joins it a moment before it has its name. One
 * that an agent redefines is joined by a scratch class of the same name, so the oldest wins. */
void java_classes_catch_up(struct java_class_watch *watch) {
    struct prober prober = {0};
    uintptr_t newest = peek_word(&prober, watch->loader + vm->loader_classes), class = newest;
    bool all_are_named = true;
    uint64_t known = 0;
    for (size_t i = 0; i < watch->count; i++)
        known |= (uint64_t)(watch->classes[i] != 0) << i;
    for (unsigned count = 0; class && class != watch->newest_seen && count < MAX_CLASSES; count++) {
        uintptr_t name = peek_word(&prober, class + vm->class_name);
        size_t length = peek_short(&prober, name + vm->symbol_length);
        all_are_named &= name != 0;
        for (size_t i = 0; i < watch->count; i++)
            if (!(known >> i & 1) && strlen(watch->names[i]) == length && symbol_is(&prober, name, watch->names[i]))
                watch->classes[i] = class;
        class = peek_word(&prober, class + vm->next_class);
    }
    if (all_are_named)
        watch->newest_seen = newest;
}
