/* Settings described by a table, which drives defaults, parsing, printing and hints for typos. */
#ifndef COMMON_SETTINGS_TABLE_H
#define COMMON_SETTINGS_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "common/error.h"
#include "common/textfile.h"

/* A limit with overrides: `KEY 2` for everyone, `KEY.TENANT 4` for one tenant. 0 is no limit. */
struct tenant_limit {
    int64_t everyone;
    struct tenant_override {
        char *tenant;
        int64_t limit;
    } * overrides;
    size_t override_count;
};

/* NULL if the tenant has no value of its own. */
const int64_t *tenant_limit_named(const struct tenant_limit *limit, const char *tenant);
int64_t tenant_limit_for(const struct tenant_limit *limit, const char *tenant);

enum setting_type {
    SETTING_BOOL,   /* bool */
    SETTING_INT,    /* int64_t, from min to max */
    SETTING_CHOICE, /* int: the position in `choices`, which is written "a|b|c" */
    SETTING_TEXT,   /* char *; NULL for "" and "(null)" */
    SETTING_LIMIT,  /* struct tenant_limit; -1 is read as 0 */
};

/* The C type of each, for a struct made from a table's rows. */
#define SETTING_FIELD_BOOL bool
#define SETTING_FIELD_INT int64_t
#define SETTING_FIELD_CHOICE int
#define SETTING_FIELD_TEXT char *
#define SETTING_FIELD_LIMIT struct tenant_limit

struct setting {
    const char *name;
    size_t offset;
    const char *initial;
    const char *help;
    int64_t min, max;
    const char *choices;
    /* Optional: a further check of a value's text, or what is wrong with it. */
    int (*check)(const char *value, struct error *error);
    enum setting_type type;
    /* Of "20,30", only the first counts: NVIDIA's files give a quota for each priority. */
    bool first_of_list;
    /* A text whose lines in a file add up, with newlines between. An empty one starts afresh. */
    bool repeats;
    /* The daemon takes a new value on SIGHUP. */
    bool reloadable;
    /* A text that comes only from a file which others cannot read, and is never written out. */
    bool secret;
};

/* A row for the member `key` of the struct `values`. The help and any further members follow. */
#define SETTING_ROW(values, key, kind, value, ...)                                                 \
    {.name = #key,                                                                                 \
     .type = SETTING_##kind,                                                                       \
     .offset = offsetof(values, key),                                                              \
     .initial = (value),                                                                           \
     .help = __VA_ARGS__},

struct setting_table {
    const struct setting *rows;
    size_t count;
    bool warns_of_repeats; /* of a key that a file gives twice */
    bool warns_of_foreign; /* once for each such key */
    /* Optional: whether a key that the table lacks is another program's, and so no mistake. */
    bool (*is_foreign)(const char *key);
};

enum {
    SETTING_UNKNOWN = 1
};

/* `values` is the zeroed struct that the table's offsets refer to. Free it even after failure. */
int setting_table_init(const struct setting_table *table, void *values, struct error *error);
void setting_table_free(const struct setting_table *table, void *values);

/*
 * Returns 0; SETTING_UNKNOWN, with a hint in the error, for a key that the table lacks; or -1,
 * naming the range, for a bad value, which changes nothing.
 */
int setting_set(const struct setting_table *table, void *values, const char *key, const char *value,
                struct error *error);
/* The same from a command line, where a secret is refused. */
int setting_override(const struct setting_table *table, void *values, const char *key,
                     const char *value, struct error *error);
/* As setting_override, for "KEY=VALUE". */
int setting_assign(const struct setting_table *table, void *values, const char *assignment,
                   struct error *error);

/* Appends the key's value, or "(null)" if it has none of its own. Returns as setting_set does. */
int setting_get(const struct setting_table *table, const void *values, const char *key,
                struct buffer *value, struct error *error);

/* For two sets of values: whether they differ in this setting, and exchanging it between them. */
bool setting_differs(const struct setting *setting, const void *a, const void *b);
void setting_swap(const struct setting *setting, void *a, void *b);

/* Whether the key is a slip of the pen away from one of the table's, or the beginning of one. */
bool setting_is_near(const struct setting_table *table, const char *key);

typedef void (*setting_warn_fn)(const char *message);
/*
 * Reads `key value` and `key = value` lines. A foreign key is skipped; any other unknown key
 * fails, as does a bad value. With a NULL error those are only passed to warn.
 */
int setting_table_read(const struct setting_table *table, void *values, struct textfile *file,
                       setting_warn_fn warn, struct error *error);
int setting_table_load(const struct setting_table *table, void *values, const char *path,
                       setting_warn_fn warn, struct error *error);
/* The same for the argument of -O: after a leading '-' the file may be absent. Warns in the log. */
int setting_table_load_option(const struct setting_table *table, void *values, const char *path,
                              struct error *error);
/* Writes every setting with its help, in a form that setting_table_read reads back.
 * Fails only when out of memory. */
int setting_table_write(const struct setting_table *table, const void *values, FILE *out);

/* A `check` for a 64-bit key in hexadecimal. It does not repeat the value. */
int setting_check_key(const char *value, struct error *error);
/* A `check` for a GUID, or 0. */
int setting_check_guid(const char *value, struct error *error);

/* What the setting accepts, as "a number from 0 to 511". */
void setting_describe(const struct setting *setting, char *text, size_t size);

#endif
