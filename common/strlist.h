/* A list of strings that owns them. */
#ifndef COMMON_STRLIST_H
#define COMMON_STRLIST_H

#include <stdbool.h>
#include <stddef.h>

/* Zero is an empty list. */
struct strlist {
    char **items;
    size_t count;
    size_t capacity;
};

/* These copy the text, and return -1 when out of memory. */
int strlist_add(struct strlist *list, const char *text);
int strlist_add_part(struct strlist *list, const char *text, size_t length);
int strlist_add_all(struct strlist *list, const struct strlist *more);
/* Adds each non-empty piece of text between any of the separators. */
int strlist_split(struct strlist *list, const char *text, const char *separators);

bool strlist_contains(const struct strlist *list, const char *text);
void strlist_free(struct strlist *list);

/* Whether word is an item of a list written with commas or spaces, ignoring case. NULL is empty. */
bool comma_list_contains(const char *list, const char *word);

#endif
