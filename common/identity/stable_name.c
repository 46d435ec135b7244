#include "common/identity/stable_name.h"

#include "contract/script_frames.h"

/* One kind of accident: a mark, then a serial of at least `least` characters from a set.
 * Each mark has a character that its set lacks, so no stretch of a name is read more than once for a rule. */
struct rule {
    const char *mark, *set;
    size_t least;
    const char *stable;    /* what is written for the two, and for the closer */
    const char *followers; /* if given, one of these or the name's end must come next */
    const char *closer;    /* if given, it must come next, and goes too */
};

#define COUNTED(mark_, stable_, followers_)                                                                            \
    { .mark = (mark_), .set = DIGITS, .least = 1, .stable = (stable_), .followers = (followers_) }
#define FIXED(mark_, stable_, followers_)                                                                              \
    { .mark = (mark_), .set = "", .stable = (stable_), .followers = (followers_) }
#define RANDOM(mark_, set_, least_, stable_, followers_)                                                               \
    { .mark = (mark_), .set = (set_), .least = (least_), .stable = (stable_), .followers = (followers_) }
#define ENCLOSED(mark_, set_, least_, closer_, stable_)                                                                \
    { .mark = (mark_), .set = (set_), .least = (least_), .stable = (stable_), .closer = (closer_) }

/* Types that are spelled out, as in Basket<long>, stay: the source names them, and each is other code. */
static const struct rule NATIVE_RULES[] = {
    /* An optimiser's copies and parts. */
    COUNTED(".isra.", "", "."),
    COUNTED(".part.", "", "."),
    COUNTED(".constprop.", "", "."),
    COUNTED(".lto_priv.", "", "."),
    COUNTED(".specialized.", "", "."),
    COUNTED(".__uniq.", "", "."),
    RANDOM(".llvm.", DIGITS "ABCDEF", 1, "", "."),
    FIXED(".cold", "", "."),
    FIXED(".localalias", "", "."),
    FIXED(".abi0", "", ""),
    COUNTED(".", "", "."),
    ENCLOSED(" [clone .", ALPHANUMERICS "._", 1, "]", ""),
    COUNTED("OUTLINED_FUNCTION_", "OUTLINED_FUNCTION", ""),
    /* A library's version. */
    RANDOM("@@", CAPITALS DIGITS "._", 2, "", ""),
    RANDOM("@", CAPITALS DIGITS "._", 2, "", ""),
    ENCLOSED("[abi:", ALPHANUMERICS, 1, "]", ""),
    /* What has no name: {lambda()#2}, {closure#0}, {impl#3}. */
    COUNTED("#", "", "}"),
    COUNTED("$_", "{lambda}", NULL),
    COUNTED("'lambda", "'lambda", "'"),
    COUNTED("'unnamed", "'unnamed", "'"),
    ENCLOSED("(lambda at ", ALPHANUMERICS "/._+-:@", 1, ")", "{lambda}"),
    FIXED("{{closure}}", "{closure}", NULL),
    /* Rust's hashes, and cgo's. */
    RANDOM("::h", HEX_DIGITS, 16, "", "."),
    ENCLOSED("17h", HEX_DIGITS, 16, "E", "E"),
    ENCLOSED("[", HEX_DIGITS, 8, "]::", "::"),
    RANDOM("_cgo_", HEX_DIGITS, 12, "_cgo", "_"),
    RANDOM("_cgoexp_", HEX_DIGITS, 12, "_cgoexp", "_"),
    {0},
};

/* For what follows the package, so that a function that its author called func1 keeps its name. */
static const struct rule GO_RULES[] = {
    FIXED(").func", ").func", NULL), /* and so does a method */
    COUNTED(".func", ".func", ".-"),
    COUNTED(".gowrap", ".gowrap", ".-"),
    COUNTED(".deferwrap", ".deferwrap", ".-"),
    COUNTED("·dwrap·", ".deferwrap", ".-"),
    COUNTED("-range", "-range", ".-"),
    COUNTED("init.", "init", ".-"),
    COUNTED(".", ".func", ".-"), /* a closure in a closure */
    FIXED(".abi0", "", ""),
    RANDOM("_cgoexp_", HEX_DIGITS, 12, "_cgoexp", "_"),
    {0},
};

/* Generated classes end as the agent writes them. */
static const struct rule JVM_RULES[] = {
    COUNTED("$$Lambda$", "$$Lambda", NULL),
    RANDOM("/0x", HEX_DIGITS, 1, "", "."),
    RANDOM(".0x", HEX_DIGITS, 1, "", "."),
    RANDOM("+0x", HEX_DIGITS, 1, "", "."),
    COUNTED("/", "", "."),
    COUNTED(".", "", "."),
    FIXED("/", ".", NULL),
    COUNTED("jdk.proxy", "jdk.proxy", "."),
    COUNTED("jdk/proxy", "jdk.proxy", "/"),
    COUNTED("$Proxy", "$Proxy", "."),
    COUNTED("GeneratedMethodAccessor", "GeneratedMethodAccessor", "."),
    COUNTED("ConstructorAccessor", "ConstructorAccessor", "."),
    /* Libraries that make classes. */
    RANDOM("CGLIB$$", HEX_DIGITS "_", 1, "CGLIB", ".$"),
    RANDOM("ByGuice$$", HEX_DIGITS, 1, "ByGuice", ".$"),
    RANDOM("$ByteBuddy$", ALPHANUMERICS, 1, "$ByteBuddy", NULL),
    RANDOM("$HibernateProxy$", ALPHANUMERICS, 1, "$HibernateProxy", NULL),
    RANDOM("$HibernateBasicProxy$", ALPHANUMERICS, 1, "$HibernateBasicProxy", NULL),
    RANDOM("$MockitoMock$", ALPHANUMERICS, 1, "$MockitoMock", NULL),
    RANDOM("$auxiliary$", ALPHANUMERICS, 7, "$auxiliary", NULL),
    RANDOM("$accessor$", ALPHANUMERICS, 7, "$accessor", NULL),
    RANDOM("$original$", ALPHANUMERICS, 7, "$original", NULL),
    RANDOM("_$$_jvst", HEX_DIGITS "_", 1, "_$$_jvst", "."),
    RANDOM("_$$_javassist_", HEX_DIGITS, 1, "_$$_javassist", "."),
    RANDOM("_Accessor_", DIGITS SMALL_LETTERS, 5, "_Accessor", "."),
    RANDOM("_Instantiator_", DIGITS SMALL_LETTERS, 5, "_Instantiator", "."),
    /* Compilers: a serializable lambda's hash; Shop$1, lambda$run$3 and access$000; Kotlin, Groovy and Clojure. */
    RANDOM("$", HEX_DIGITS, 7, "$*", "$"),
    COUNTED("$", "$*", NULL),
    COUNTED("$lambda-", "$lambda$*", NULL),
    COUNTED("_closure", "_closure", ".$"),
    COUNTED("__", "__*", ".$"),
    {0},
};

/* How much of the text's start the rule stands for, or 0. */
static size_t match(const struct rule *rule, struct span text) {
    if (!span_starts(text, rule->mark))
        return 0;
    size_t serial = span_run(span_after(text, strlen(rule->mark)), rule->set), length = strlen(rule->mark) + serial;
    struct span rest = span_after(text, length);
    if (serial < rule->least || (rule->followers && rest.length && !is_one_of(*rest.start, rule->followers)))
        return 0;
    if (rule->closer)
        return span_starts(rest, rule->closer) ? length + strlen(rule->closer) : 0;
    return length;
}

static void apply(struct buffer *out, struct span text, const struct rule *rules) {
    bool starts_mark[256] = {0};
    for (const struct rule *rule = rules; rule->mark; rule++)
        starts_mark[(unsigned char)*rule->mark] = true;
    size_t written = 0;
    for (size_t at = 0; at < text.length; at++) {
        if (at < written || !starts_mark[(unsigned char)text.start[at]])
            continue;
        for (const struct rule *rule = rules; rule->mark && written <= at; rule++) {
            size_t length = *rule->mark == text.start[at] ? match(rule, span_after(text, at)) : 0;
            if (!length)
                continue;
            span_write(out, span_after(span_first(text, at), written));
            buffer_append_text(out, rule->stable);
            written = at + length;
        }
    }
    span_write(out, span_after(text, written));
}

/* ---- Go ---- */

struct span go_package_of(struct span name) {
    struct span path = span_until(name, "[("), last = span_after_last(path, '/');
    return span_first(name, path.length - last.length + span_until(last, ".").length);
}

/* The text starts with a bracket. A shape has brackets of its own, and any character in a field's quoted tag. */
static struct span after_brackets(struct span text) {
    size_t depth = 0, at = 0;
    for (bool is_quoted = false; at < text.length && (depth || !at); at++) {
        char letter = text.start[at];
        if (is_quoted)
            at += letter == '\\';
        else
            depth += (size_t)(letter == '[') - (size_t)(letter == ']');
        is_quoted ^= letter == '"';
    }
    return span_after(text, at);
}

static void write_go(struct buffer *out, struct span name) {
    size_t package_length = go_package_of(name).length;
    package_length += span_at(name, package_length) == '.';
    span_write(out, span_first(name, package_length));
    for (struct span rest = span_after(name, package_length); rest.length;) {
        struct span plain = span_until(rest, "[");
        apply(out, plain, GO_RULES);
        if (plain.length < rest.length)
            buffer_append_text(out, "[...]"); /* as Go's own tracebacks have it */
        rest = after_brackets(span_after(rest, plain.length));
    }
}

/* ---- Any ---- */

static bool looks_like_jvm(struct span name) {
    if (span_has(name, "::") || span_starts(name, "_Z") || !span_has(name, "."))
        return false;
    return span_has(name, "$") || span_is_among(span_until(name, "./"), "java jdk sun") ||
           span_has(name, "_Accessor_") || span_has(name, "_Instantiator_");
}

enum name_style name_style_of(struct span name, struct span file) {
    struct span extension = span_after_last(span_until(span_after_last(file, '/'), "?"), '.');
    if (span_is(extension, "go") || span_is(file, "<autogenerated>") || span_has(name, "[go.shape."))
        return NAME_STYLE_GO;
    if (span_is(extension, "s") && span_has(name, "."))
        return NAME_STYLE_GO;
    if (span_is_among(extension, "java kt scala groovy clj"))
        return NAME_STYLE_JVM;
    if (span_is_among(extension, "py pyx js mjs cjs jsx ts mts cts tsx") || span_starts(file, "node:"))
        return NAME_STYLE_SCRIPT;
    return looks_like_jvm(name) ? NAME_STYLE_JVM : NAME_STYLE_NATIVE; /* a generated class has no file */
}

void stable_name_write(struct buffer *out, struct span name, enum name_style style) {
    if (span_starts(name, SCRIPT_ANONYMOUS ":") && span_ends(name, ")"))
        buffer_append_text(out, SCRIPT_ANONYMOUS ")");
    else if (style == NAME_STYLE_SCRIPT || span_starts(name, "[")) /* a marker is no function */
        span_write(out, name);
    else if (style == NAME_STYLE_GO)
        write_go(out, name);
    else if (style == NAME_STYLE_JVM) /* some agents add the parameters */
        apply(out, span_ends(name, ")") ? span_until(name, "(") : name, JVM_RULES);
    else
        apply(out, name, NATIVE_RULES);
}
