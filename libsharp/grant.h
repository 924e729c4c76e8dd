/* Inside libsharp: an open grant. */
#ifndef LIBSHARP_GRANT_H
#define LIBSHARP_GRANT_H

#include "common/json.h"
#include "libsharp/include/slurm-sharp/sharp.h"

/* The options, with the environment's values filled in. */
struct grant_source {
    char address[300];
    char id[256], key[65], host[256];
    unsigned timeout_ms;
};

struct sharp_grant {
    struct grant_source source;
    json_object *reply; /* owns the strings below */
    struct sharp_grant_info info;
    struct sharp_tree_info *trees;
};

/* source.c */
enum sharp_status source_read(const struct sharp_options *options, struct grant_source *source,
                              struct error *error);

/* attach.c. On success the caller owns *reply. */
enum sharp_status attach(const struct grant_source *source, json_object **reply,
                         struct error *error);

/* Sets the error's text, and has the status as its value. */
#define fail_with(status, error, ...) (error_format(error, __VA_ARGS__), (status))

/* Copies the failure, if any, to the application's error, and returns the status. */
enum sharp_status report(enum sharp_status status, const struct error *cause,
                         struct sharp_error *error);

#endif
