/* The words of --sharp, such as required,sat,rails=2. */
#ifndef COMMON_WORDS_H
#define COMMON_WORDS_H

#include <stdbool.h>
#include <stddef.h>

#include "common/error.h"
#include "common/reason.h"

enum {
    WORDS_MAX_RAILS = 64,
    WORDS_MAX_GROUPS = 32768,
    WORDS_MAX_SPARE = 32768,
    WORDS_MAX_WAIT_SECONDS = 7 * 24 * 3600,
    WORDS_MAX_HCAS_TEXT = 512,
    WORDS_MAX_TEXT = 640,
};

enum need {
    NEED_PREFERRED,
    NEED_REQUIRED,
    NEED_WAIT,
    NEED_OFF,
};

enum tree_type {
    TREE_ANY, /* in a request: streaming, else low-latency */
    TREE_SAT,
    TREE_LLT,
};

/* Which trees are wanted. Zero is the default: any type, every rail, one group, no spare. */
struct shape {
    enum tree_type type;
    unsigned rails;  /* any N rails */
    unsigned groups; /* 0 and 1 both mean one */
    bool cyclic;     /* node i is in group i mod `groups`; else the groups are consecutive blocks */
    unsigned spare;  /* the last so many nodes are in no tree until another is lost */
    bool ignores_nvlink;            /* NCCL will not merge the hosts of an NVLink domain */
    char hcas[WORDS_MAX_HCAS_TEXT]; /* these rails, as mlx5_0+mlx5_1; never with `rails` */
    bool needs_usual_rails; /* none may be left out for being down; the policy sets it, no word does
                             */
};

struct words {
    enum need need;
    unsigned wait_seconds; /* of wait=SECONDS; 0 leaves the patience to the site */
    bool need_named;
    bool type_named; /* sat, llt or any was given, which tells any from no type at all */
    bool measure;    /* NCCL is to report its use of the trees; no verdict depends on it */
    struct shape shape;
};

/* NULL, "" and "(null)" are a bare --sharp. The error for a wrong word lists the valid ones. */
int words_parse(const char *text, struct words *words, struct error *error);
/* Writes the canonical form, which words_parse reads back, and returns text. */
const char *words_format(const struct words *words, char text[WORDS_MAX_TEXT]);
/* If not, the daemon's default_type applies. */
bool words_name_a_type(const struct words *words);
/* Whether the job must not run without SHARP. */
bool words_insist(const struct words *words);

/* Whether so many nodes (or ports: `noun`) can have the shape on any fabric; if not, says why. */
enum reason shape_check_nodes(const struct shape *shape, size_t count, const char *noun,
                              struct error *error);
bool shape_equal(const struct shape *a, const struct shape *b);
/*
 * Whether a job's grant serves a step that asks for `wanted`. `granted` has the grant's type and
 * its numbers of rails and groups. Its `hcas`, `cyclic` and `spare` are the words that the grant
 * was made for, however many spares are left: a step may repeat those words, and may not change
 * them.
 */
bool shape_served_by(const struct shape *wanted, const struct shape *granted);
/* "sat", "llt" or "any". */
const char *tree_type_word(enum tree_type type);
bool tree_type_parse(const char *word, enum tree_type *type);

#endif
