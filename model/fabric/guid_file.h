/*
 * A file of GUIDs, each perhaps with a name. Any of these is a line, and # starts a comment:
 *
 *     0x0002c90300080e84
 *     0x0002c90300080e84 "n1 mlx5_0"
 *     H-0002c90300080e84 n1
 *     n1: 0x0002c90300080e84 0002:c903:0008:0e85
 *
 * After a heading such as "guid,rack,host", each cell is what its column's title says.
 */
#ifndef MODEL_FABRIC_GUID_FILE_H
#define MODEL_FABRIC_GUID_FILE_H

#include <stdint.h>

#include "common/textfile.h"
#include "model/fabric/fabric.h"

enum {
    GUID_FILE_MAX_ENTRIES = 1 << 18,
    GUID_FILE_MAX_NAME = 255,
};

struct guid_entry {
    uint64_t guid;
    const char *name; /* "" if there is none; lives as long as the guid_file */
    unsigned line;
    int digits;       /* as the file wrote it */
    bool has_surplus; /* the line has more words than a host and an adapter */
};

/* Zero is an empty file. */
struct guid_file {
    struct textfile text;
    struct guid_entry *entries; /* by GUID, each once */
    size_t count, capacity;
};

/*
 * A NULL or empty path is an empty file. With needs_names, a GUID with no name is passed over,
 * and one with two fails. Call guid_file_free even after failure.
 */
int guid_file_read(struct guid_file *file, const char *path, bool needs_names, struct error *error);
/* Replaces the GUIDs of planes with that of their switch or port. The first line for it counts. */
void guid_file_resolve(struct guid_file *file, const struct fabric *fabric);
const struct guid_entry *guid_file_find(const struct guid_file *file, uint64_t guid);
void guid_file_free(struct guid_file *file);

#endif
