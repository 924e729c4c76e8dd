/* The words of --sharp, such as required,sat,rails=2. */
#ifndef COMMON_WORDS_H
#define COMMON_WORDS_H

#include <stdbool.h>

#include "common/error.h"

enum {
    WORDS_MAX_RAILS = 64,
    WORDS_MAX_GROUPS = 32768,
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

/* Which trees are wanted. Zero is the default: any type, every rail, one group. */
struct shape {
    enum tree_type type;
    unsigned rails;                 /* any N rails */
    unsigned groups;                /* 0 and 1 both mean one */
    char hcas[WORDS_MAX_HCAS_TEXT]; /* these rails, as mlx5_0+mlx5_1; never with `rails` */
};

struct words {
    enum need need;
    struct shape shape;
};

/* NULL, "" and "(null)" are a bare --sharp. The error for a wrong word lists the valid ones. */
int words_parse(const char *text, struct words *words, struct error *error);
/* Writes the canonical form, which words_parse reads back, and returns text. */
const char *words_format(const struct words *words, char text[WORDS_MAX_TEXT]);
/* Whether the job must not run without SHARP. */
bool words_insist(const struct words *words);

bool shape_equal(const struct shape *a, const struct shape *b);
/*
 * Whether a job's grant serves a step that asks for `wanted`. `granted` has the grant's type and
 * its numbers of rails and groups. Its `hcas` is the hcas= that the grant was made for, or empty if
 * the job named none: a step may repeat that word, and may not change it.
 */
bool shape_served_by(const struct shape *wanted, const struct shape *granted);
/* "sat", "llt" or "any". */
const char *tree_type_word(enum tree_type type);
bool tree_type_parse(const char *word, enum tree_type *type);

#endif
