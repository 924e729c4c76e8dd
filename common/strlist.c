#include "common/strlist.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

int strlist_add_part(struct strlist *list, const char *text, size_t length)
{
    if (list->count == list->capacity) {
        size_t capacity = list->capacity ? 2 * list->capacity : 8;
        char **items = reallocarray(list->items, capacity, sizeof *items);
        if (!items)
            return -1;
        list->items = items;
        list->capacity = capacity;
    }
    char *copy = strndup(text, length);
    if (!copy)
        return -1;
    list->items[list->count++] = copy;
    return 0;
}

int strlist_add(struct strlist *list, const char *text)
{
    return strlist_add_part(list, text, strlen(text));
}

int strlist_add_all(struct strlist *list, const struct strlist *more)
{
    for (size_t i = 0; i < more->count; i++)
        if (strlist_add(list, more->items[i]) < 0)
            return -1;
    return 0;
}

int strlist_split(struct strlist *list, const char *text, const char *separators)
{
    while (*(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);
        if (strlist_add_part(list, text, length) < 0)
            return -1;
        text += length;
    }
    return 0;
}

bool strlist_contains(const struct strlist *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (!strcmp(list->items[i], text))
            return true;
    return false;
}

void strlist_free(struct strlist *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct strlist){0};
}

bool comma_list_contains(const char *list, const char *word)
{
    while (list && word && *(list += strspn(list, ", \t"))) {
        size_t length = strcspn(list, ", \t");
        if (length == strlen(word) && !strncasecmp(list, word, length))
            return true;
        list += length;
    }
    return false;
}
