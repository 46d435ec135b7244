/* collector_terms.h: what the collector and `podprof` agree on about debug files. */
#pragma once

#include <stdint.h>

/* A file is PUT here in pieces. docs/collector.md has the parameters. */
#define SYMBOLS_UPLOAD_PATH "/api/symbols"
#define SYMBOLS_MAX_FILE_BYTES (INT64_C(4) << 30)
/* For reading one file, as in symbols.h. Compressed DWARF must inflate to half of it. */
enum { SYMBOLS_READER_BUDGET_BYTES = 96 << 20 };

/* How a comment begins that the collector adds to a query's reply, where names are missing. */
#define SYMBOLS_NOTE "podprof names: "
/* The same, where asking again will give more of them. */
#define SYMBOLS_PENDING_NOTE SYMBOLS_NOTE "not ready yet for "
