#include "collector/assets.h"

#include <string.h>

#define SCRIPT "text/javascript; charset=utf-8"

#define EACH_ASSET(X)                                                                                                  \
    X(index, "index.html", "text/html; charset=utf-8")                                                                 \
    X(style, "style.css", "text/css; charset=utf-8")                                                                   \
    X(icon, "icon.svg", "image/svg+xml")                                                                               \
    X(amounts, "amounts.js", SCRIPT)                                                                                   \
    X(api, "api.js", SCRIPT)                                                                                           \
    X(chart, "chart.js", SCRIPT)                                                                                       \
    X(dom, "dom.js", SCRIPT)                                                                                           \
    X(fields, "fields.js", SCRIPT)                                                                                     \
    X(filters, "filters.js", SCRIPT)                                                                                   \
    X(flame, "flame.js", SCRIPT)                                                                                       \
    X(fleet, "fleet.js", SCRIPT)                                                                                       \
    X(format, "format.js", SCRIPT)                                                                                     \
    X(function, "function.js", SCRIPT)                                                                                 \
    X(history, "history.js", SCRIPT)                                                                                   \
    X(labels, "labels.js", SCRIPT)                                                                                     \
    X(libraries, "libraries.js", SCRIPT)                                                                               \
    X(main, "main.js", SCRIPT)                                                                                         \
    X(menus, "menus.js", SCRIPT)                                                                                       \
    X(moves, "moves.js", SCRIPT)                                                                                       \
    X(noise, "noise.js", SCRIPT)                                                                                       \
    X(notices, "notices.js", SCRIPT)                                                                                   \
    X(picture, "picture.js", SCRIPT)                                                                                   \
    X(releases, "releases.js", SCRIPT)                                                                                 \
    X(service, "service.js", SCRIPT)                                                                                   \
    X(stacks, "stacks.js", SCRIPT)                                                                                     \
    X(summary, "summary.js", SCRIPT)                                                                                   \
    X(table, "table.js", SCRIPT)                                                                                       \
    X(timeline, "timeline.js", SCRIPT)                                                                                 \
    X(times, "times.js", SCRIPT)                                                                                       \
    X(tooltip, "tooltip.js", SCRIPT)                                                                                   \
    X(view, "view.js", SCRIPT)

#define EMBED(symbol, file, type)                                                                                      \
    __asm__(".pushsection .rodata\n"                                                                                   \
            "asset_" #symbol ": .incbin \"collector/ui/" file "\"\n"                                                   \
            ".byte 0\n"                                                                                                \
            ".popsection");                                                                                            \
    extern const char asset_##symbol[] __attribute__((visibility("hidden")));
EACH_ASSET(EMBED)

#define ROW(symbol, file, type) {"/" file, type, asset_##symbol},
static const struct { const char *path, *type, *text; } assets[] = {EACH_ASSET(ROW)};

bool assets_serve(struct http_exchange *exchange) {
    const char *path = strcmp(exchange->path, "/") == 0 ? "/index.html" : exchange->path;
    for (size_t i = 0; i < COUNT_OF(assets); i++) {
        if (strcmp(path, assets[i].path) != 0)
            continue;
        /* The browser enforces what the page promises: nothing from outside, and no text parsed as markup. */
        http_exchange_add_header(exchange, "Content-Security-Policy",
                                 "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
                                 "require-trusted-types-for 'script'");
        http_exchange_add_header(exchange, "X-Content-Type-Options", "nosniff");
        http_exchange_add_header(exchange, "Cache-Control", "no-cache");
        http_reply(exchange, 200, assets[i].type, assets[i].text, strlen(assets[i].text));
        return true;
    }
    return false;
}
