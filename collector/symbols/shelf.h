/* shelf.h: the debug files on disk, in a folder beside the store. The folder is the only record of them:
 *
 *   OWNER_BUILDID.dwarf      has lines
 *   OWNER_BUILDID.symtab     has only functions, and so never replaces one that has lines
 *   OWNER_UPLOAD_SIZE.part   is still arriving: a draft
 *
 * An owner is a namespace, or SHELF_SHARED. A file gets its name only once it is whole, checked and synced, and its
 * time of access is when a query last used it. Drafts have a cap of their own, as large as the files', and count as
 * what has arrived. So a draft can displace only drafts. For any thread. */
#pragma once

#include <limits.h>
#include <stdint.h>

#include "common/buffer.h"
#include "common/symbols/debug_contents.h"

/* The owner of what came from debuginfod. No namespace can have this name. */
#define SHELF_SHARED "@debuginfod"

enum {
    SHELF_MAX_NAMESPACE = 63,
    SHELF_MAX_UPLOAD_ID = 32,
    SHELF_LEAST_FILE_BYTES = 256 << 10, /* what a smaller file counts as, which bounds their number */
    SHELF_RESERVE_BYTES = 256 << 20,    /* of the disk, which no debug file may take */
    SHELF_GIVE_WAY_BYTES = 128 << 20,   /* with less of the disk free, debug files go */
    SHELF_DRAFT_SECONDS = 600,          /* after which a silent upload is given up */
};

struct shelf;

/* One state of one file. It has no padding, so it can be compared as bytes. */
struct shelf_file {
    char name[NAME_MAX + 1];
    int64_t inode, written;
};

struct shelf_piece {
    const char *namespace, *upload_id;
    int64_t offset, file_size;
};

/* Removes what a killed collector had half written. */
MUST_USE struct shelf *shelf_open(const char *data_folder, int64_t max_bytes, struct error *err);
/* Takes NULL. */
void shelf_close(struct shelf *shelf);

/* Each of these becomes part of a file's name, so check it first. */
bool shelf_is_namespace(const char *text);
bool shelf_is_upload_id(const char *text);
bool shelf_is_build_id(const char *text);

bool shelf_is_same_owner(const struct shelf_file *file, const struct shelf_file *other);
/* Counts as a use. */
bool shelf_find(struct shelf *shelf, const char *owner, const char *build_id, struct shelf_file *out);
/* A descriptor, or -1. */
int shelf_open_file(struct shelf *shelf, const struct shelf_file *file, struct error *err);

/* Pieces come in order, and may be repeated. The last one fills `contents`. ENOENT if the earlier ones are not there;
 * after any other failure they are gone. */
MUST_USE bool shelf_add_piece(struct shelf *shelf, const struct shelf_piece *piece, const struct buffer *bytes,
                              struct debug_contents *contents, struct error *err);

/* Removes drafts, and then files, if the disk is nearly full. Call it before the store grows. */
void shelf_give_way(struct shelf *shelf);

/* An empty folder for one download at a time. It is on the shelf's disk. */
const char *shelf_clear_downloads(struct shelf *shelf);
/* The size of the largest file that could be taken now. */
int64_t shelf_room(const struct shelf *shelf);
/* Moves a file from that folder to SHELF_SHARED, if it is a debug file of that build. */
MUST_USE bool shelf_add_download(struct shelf *shelf, const char *path, const char *build_id, struct error *err);

void shelf_metrics(const struct shelf *shelf, struct buffer *out);
