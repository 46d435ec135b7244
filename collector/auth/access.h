/* access.h: decides who may write and who may read. Each call goes on with `granted`, or is ended. */
#pragma once

#include "collector/call.h"
#include "contract/backends.h"

/* A sidecar's projected token. No reader's token has this audience, and this one is good for no reading. */
#define WRITER_AUDIENCE COLLECTOR_WRITER_AUDIENCE
/* A reader's token has this audience, or the API server's own. */
#define READER_AUDIENCE "podprof-viewer"

enum { ACCESS_MAX_TOKEN_BYTES = 16 * 1024 };

/* Sets the call's own_namespace. */
void access_check_writer(struct call *call, call_stage *granted);
/* Checks the namespace of the call's selection. If it names none, confines the selection to those that may be read. */
void access_check_reader(struct call *call, call_stage *granted);
/* Checks the namespace of the call's piece. It takes the same tokens as for a reader, and never a sidecar's. */
void access_check_symbol_uploader(struct call *call, call_stage *granted);
