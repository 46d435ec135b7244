/* tables.h: an audit's report, for people. */
#pragma once

#include "webhook/decisions/offline/audit.h"

void audit_append_tables(const struct audit *audit, struct buffer *out);
