/* The launcher's reader of Go's function table, built for the sidecar too. */
#include "agent/protocol/go_table.c"      // NOLINT(bugprone-suspicious-include)
#include "agent/protocol/go_table_find.c" // NOLINT(bugprone-suspicious-include)
