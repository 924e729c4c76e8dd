/* Reading a request from JSON. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/hostlist.h"
#include "common/number.h"
#include "model/alloc/allocator.h"

enum {
    MAX_HOSTS_TEXT = 1 << 22
};

/* The option's own parser judges the names, so that both accept the same. */
static int read_hcas(const char *names, struct shape *shape, struct error *error)
{
    char word[WORDS_MAX_TEXT];
    struct words words;

    snprintf(word, sizeof word, "hcas=%s", names);
    if (strchr(names, ',') || words_parse(word, &words, NULL) < 0)
        return fail(error, "\"hcas\" needs adapter names joined by '+', as \"mlx5_0+mlx5_1\"");
    if (shape->rails)
        return fail(error, "\"rails\" contradicts \"hcas\"; give one");
    memcpy(shape->hcas, words.shape.hcas, sizeof shape->hcas);
    return 0;
}

/* "groups" is a number, or what follows groups= in --sharp, such as "2:cyclic". */
static int read_groups(json_object *object, struct shape *shape, struct error *error)
{
    const char *text = json_get_text(object, "groups", "");
    char word[64];
    struct words words;
    int64_t groups = 0;

    snprintf(word, sizeof word, "groups=%s", text);
    if (strchr(text, ':') && !strchr(text, ',') && words_parse(word, &words, NULL) == 0) {
        shape->groups = words.shape.groups;
        shape->cyclic = words.shape.cyclic;
        return 0;
    }
    if (json_read_int(object, "groups", 1, WORDS_MAX_GROUPS, &groups, error) < 0)
        return -1;
    json_object *cyclic = json_object_object_get(object, "cyclic");
    if (cyclic && !json_object_is_type(cyclic, json_type_boolean))
        return fail(error, "\"cyclic\" must be true or false");
    shape->groups = (unsigned)groups;
    shape->cyclic = groups > 1 && json_object_get_boolean(cyclic);
    return 0;
}

int shape_from_json(json_object *object, struct shape *shape, struct error *error)
{
    const char *type = "any", *hcas = NULL;
    int64_t rails = 0, spare = 0;
    struct shape read = {0};

    if (json_read_text(object, "type", 64, &type, error) < 0 ||
        json_read_text(object, "hcas", WORDS_MAX_HCAS_TEXT - 1, &hcas, error) < 0 ||
        json_read_int(object, "rails", 1, WORDS_MAX_RAILS, &rails, error) < 0 ||
        json_read_int(object, "spare", 0, WORDS_MAX_SPARE, &spare, error) < 0 ||
        read_groups(object, &read, error) < 0)
        return -1;
    read.rails = (unsigned)rails;
    read.spare = (unsigned)spare;
    if (!tree_type_parse(type, &read.type))
        return fail(error, "\"type\" must be sat, llt or any");
    if (hcas && read_hcas(hcas, &read, error) < 0)
        return -1;
    *shape = read;
    return 0;
}

static int read_guids(json_object *guids, struct alloc_wish *wish, struct error *error)
{
    size_t count = json_length(guids);

    if (count == 0 || count > HOSTLIST_MAX_HOSTS)
        return fail(error, "\"guids\" must be an array of 1 to %d port GUIDs", HOSTLIST_MAX_HOSTS);
    if (!(wish->guids = calloc(count, sizeof *wish->guids)))
        return fail_memory(error);
    for (; wish->guid_count < count; wish->guid_count++) {
        const char *text = json_as_text(json_object_array_get_idx(guids, wish->guid_count));
        if (!text || !guid_parse(text, &wish->guids[wish->guid_count]))
            return fail(error, "item %zu of \"guids\" is no GUID, as \"0x0002c90300001234\"",
                        wish->guid_count + 1);
    }
    return 0;
}

static int read_wish(json_object *object, struct alloc_wish *wish, struct error *error)
{
    json_object *guids = NULL;
    const char *hosts = NULL;

    if (shape_from_json(object, &wish->shape, error) < 0 ||
        json_read_text(object, "hosts", MAX_HOSTS_TEXT, &hosts, error) < 0)
        return -1;
    json_object_object_get_ex(object, "guids", &guids);
    if (!hosts == !guids)
        return fail(error, "a request needs either \"hosts\" or \"guids\"");
    if (guids)
        return read_guids(guids, wish, error);
    if (hostlist_expand(hosts, &wish->hosts, error) < 0)
        return -1;
    return wish->hosts.count ? 0 : fail(error, "\"hosts\" is empty");
}

int alloc_wish_from_json(json_object *object, struct alloc_wish *wish, struct error *error)
{
    *wish = (struct alloc_wish){0};
    if (read_wish(object, wish, error) == 0)
        return 0;
    alloc_wish_free(wish);
    return -1;
}

void alloc_wish_free(struct alloc_wish *wish)
{
    strlist_free(&wish->hosts);
    free(wish->guids);
    *wish = (struct alloc_wish){0};
}
