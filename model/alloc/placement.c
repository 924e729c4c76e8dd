#include "model/alloc/placement.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/hostlist.h"
#include "common/number.h"

void tree_free(struct tree *tree)
{
    free(tree->members);
    free(tree->links);
    *tree = (struct tree){0};
}

void placement_free(struct placement *placement)
{
    for (uint32_t i = 0; placement->trees && i < placement->tree_count; i++)
        tree_free(&placement->trees[i]);
    free(placement->trees);
    strlist_free(&placement->hosts);
    strlist_free(&placement->spares);
    strlist_free(&placement->nvlink_roles);
    *placement = (struct placement){0};
}

static void *copy_array(const void *items, size_t count, size_t size)
{
    void *copy = calloc(count + 1, size);

    return copy && count ? memcpy(copy, items, count * size) : copy;
}

int placement_copy(struct placement *copy, const struct placement *placement)
{
    *copy = *placement;
    copy->hosts = copy->spares = copy->nvlink_roles = (struct strlist){0};
    bool whole = (copy->trees = calloc(placement->tree_count + 1, sizeof *copy->trees)) &&
                 strlist_add_all(&copy->hosts, &placement->hosts) == 0 &&
                 strlist_add_all(&copy->nvlink_roles, &placement->nvlink_roles) == 0 &&
                 strlist_add_all(&copy->spares, &placement->spares) == 0;

    for (uint32_t i = 0; whole && i < placement->tree_count; i++) {
        struct tree *tree = &copy->trees[i];
        *tree = placement->trees[i];
        tree->members = copy_array(tree->members, tree->member_count, sizeof *tree->members);
        tree->links = copy_array(tree->links, tree->link_count, sizeof *tree->links);
        whole = tree->members && tree->links;
    }
    if (!whole)
        placement_free(copy);
    return whole ? 0 : -1;
}

static json_object *link_json(const struct tree_link *link)
{
    json_object *json = json_object_new_object();

    json_put_guid(json, "child", link->child);
    json_put_int(json, "child_port", link->child_port);
    json_put_guid(json, "parent", link->parent);
    json_put_int(json, "parent_port", link->parent_port);
    return json;
}

static void tree_put_json(json_object *json, const struct tree *tree)
{
    json_object *members = json_object_new_array(), *links = json_object_new_array();

    for (uint32_t i = 0; i < tree->member_count; i++)
        json_push(members, json_new_guid(tree->members[i].guid));
    for (uint32_t i = 0; i < tree->link_count; i++)
        json_push(links, link_json(&tree->links[i]));
    json_put_int(json, "id", tree->id);
    json_put_int(json, "rail", tree->rail);
    json_put_int(json, "group", tree->group);
    json_put_guid(json, "root", tree->root);
    json_put(json, "members", members);
    json_put(json, "links", links);
}

json_object *placement_trees_json(const struct placement *placement)
{
    json_object *trees = json_object_new_array();

    for (uint32_t i = 0; i < placement->tree_count; i++) {
        json_object *json = json_object_new_object();
        json_put_text(json, "type", tree_type_word(placement->type));
        tree_put_json(json, &placement->trees[i]);
        json_push(trees, json);
    }
    return trees;
}

static json_object *hostlist_json(const char *const *names, size_t count)
{
    char *list = hostlist_compress(names, count);
    json_object *json = list ? json_new_text(list) : NULL;

    free(list);
    return json;
}

static json_object *group_hosts_json(const struct placement *placement)
{
    const char **names = calloc(placement->hosts.count, sizeof *names);
    json_object *groups = names ? json_object_new_array() : NULL;
    const struct tree *tree = placement->trees, *end = tree + placement->tree_count;

    for (unsigned group = 0; names && group < placement->groups; group++) {
        while (tree < end && tree->group < group)
            tree++;
        size_t count = tree < end && tree->group == group ? tree->member_count : 0;
        count = count < placement->hosts.count ? count : placement->hosts.count;
        for (size_t i = 0; i < count; i++)
            names[i] = placement->hosts.items[tree->members[i].host];
        json_push(groups, hostlist_json(names, count));
    }
    free(names);
    return groups;
}

void placement_put_groups(json_object *object, const struct placement *placement)
{
    if ((placement->groups > 1 || placement->nvlink_roles.count) && placement->hosts.count)
        json_put(object, "group_hosts", group_hosts_json(placement));
    if (placement->spares.count)
        json_put(
            object, "spares",
            hostlist_json((const char *const *)placement->spares.items, placement->spares.count));
}

/*
 * In the state file a placement may be damaged, so all of it is checked. A member or a link is one
 * text of four fields: as an object each, they took json-c most of a restart's time.
 */
enum {
    FIELDS = 4,
    FIELDS_SIZE = 96,
    /* Room for a member whose name is all escapes, and for a tree without members and links. */
    MEMBER_TEXT_SIZE = FIELDS_SIZE + 6 * PLACEMENT_HCA_SIZE,
    TREE_TEXT_SIZE = 128,
};

/* Each of these writes at `end`, and returns the new end. */
static char *write_number(char *end, uint32_t number)
{
    if (number >= 10)
        end = write_number(end, number / 10);
    *end = (char)('0' + number % 10);
    return end + 1;
}

static char *write_guid(char *end, uint64_t guid)
{
    return end + strlen(guid_format(guid, end));
}

static bool needs_escapes(const char *name)
{
    for (; *name; name++)
        if (*name < ' ' || *name > '~' || *name == '"' || *name == '\\')
            return true;
    return false;
}

/* Writes the name and the closing quote. Returns NULL when out of memory. */
static char *write_adapter_name(char *end, const char *name)
{
    if (!needs_escapes(name))
        return stpcpy(stpcpy(end, name), "\"");

    json_object *json = json_new_text(name);
    const char *quoted = json_text(json);
    if (quoted)
        end = stpcpy(end, quoted + 1);
    else
        end = NULL;
    json_object_put(json);
    return end;
}

/* Returns NULL when out of memory. */
static char *write_stored_member(char *end, const struct tree_member *member)
{
    end = write_guid(stpcpy(end, "\""), member->guid);
    end = write_guid(stpcpy(end, " "), member->switch_guid);
    if (member->host == PLACEMENT_NO_HOST)
        end = stpcpy(end, " -1");
    else
        end = write_number(stpcpy(end, " "), member->host);
    return write_adapter_name(stpcpy(end, " "), member->hca);
}

static char *write_stored_link(char *end, const struct tree_link *link)
{
    end = write_guid(stpcpy(end, "\""), link->child);
    end = write_number(stpcpy(end, " "), link->child_port);
    end = write_guid(stpcpy(end, " "), link->parent);
    end = write_number(stpcpy(end, " "), link->parent_port);
    return stpcpy(end, "\"");
}

/* Returns NULL when out of memory. */
static char *write_stored_tree(char *end, const struct tree *tree)
{
    end = write_number(stpcpy(end, "{\"id\":"), tree->id);
    end = write_number(stpcpy(end, ",\"rail\":"), tree->rail);
    end = write_number(stpcpy(end, ",\"group\":"), tree->group);
    end = write_guid(stpcpy(end, ",\"root\":\""), tree->root);
    end = stpcpy(end, "\",\"members\":[");
    for (uint32_t i = 0; i < tree->member_count; i++) {
        if (i > 0)
            *end++ = ',';
        end = write_stored_member(end, &tree->members[i]);
        if (!end)
            return NULL;
    }
    end = stpcpy(end, "],\"links\":[");
    for (uint32_t i = 0; i < tree->link_count; i++) {
        if (i > 0)
            *end++ = ',';
        end = write_stored_link(end, &tree->links[i]);
    }
    return stpcpy(end, "]}");
}

/*
 * Returns an array that only prints as the trees. The daemon saves a grant on its loop, where
 * json-c's objects for the largest one would hold up every other job.
 */
static json_object *stored_trees(const struct placement *placement)
{
    json_object *json = json_object_new_array();
    size_t size = sizeof "[]";
    char *text = NULL;

    for (uint32_t i = 0; i < placement->tree_count; i++)
        size += TREE_TEXT_SIZE + (size_t)placement->trees[i].member_count * MEMBER_TEXT_SIZE +
                (size_t)placement->trees[i].link_count * FIELDS_SIZE;
    text = malloc(size);
    if (!json || !text)
        goto failed;

    char *end = stpcpy(text, "[");
    for (uint32_t i = 0; i < placement->tree_count; i++) {
        if (i > 0)
            *end++ = ',';
        end = write_stored_tree(end, &placement->trees[i]);
        if (!end)
            goto failed;
    }
    stpcpy(end, "]");
    json_object_set_serializer(json, json_object_userdata_to_json_string, text,
                               json_object_free_userdata);
    return json;

failed:
    free(text);
    json_object_put(json);
    return NULL;
}

json_object *placement_to_json(const struct placement *placement)
{
    json_object *json = json_object_new_object();

    json_put_text(json, "type", tree_type_word(placement->type));
    json_put(json, "hosts", json_new_texts(&placement->hosts));
    if (placement->spares.count)
        json_put(json, "spares", json_new_texts(&placement->spares));
    if (placement->nvlink_roles.count)
        json_put(json, "nvlink_roles", json_new_texts(&placement->nvlink_roles));
    json_put_int(json, "rails", placement->rails);
    json_put_int(json, "groups", placement->groups);
    json_put_int(json, "host_rails", placement->host_rails);
    json_put(json, "trees", stored_trees(placement));
    return json;
}

static int read_number(json_object *json, const char *key, int64_t min, int64_t max,
                       unsigned *value, struct error *error)
{
    int64_t number = -1;

    if (json_read_int(json, key, min, max, &number, error) < 0)
        return -1;
    if (number < 0)
        return fail(error, "\"%s\" is missing", key);
    *value = (unsigned)number;
    return 0;
}

static int read_guid(json_object *json, const char *key, uint64_t *guid, struct error *error)
{
    return guid_parse(json_get_text(json, key, ""), guid) ? 0
                                                          : fail(error, "\"%s\" is no GUID", key);
}

/* The last field is the rest of the text, spaces too. */
static bool split_fields(json_object *json, char copy[FIELDS_SIZE], char *fields[FIELDS])
{
    const char *text = json_as_text(json);

    if (!text || !memccpy(copy, text, '\0', FIELDS_SIZE))
        return false;
    for (int i = 0; i < FIELDS - 1; i++)
        fields[i] = strsep(&copy, " ");
    fields[FIELDS - 1] = copy;
    return copy != NULL;
}

static int read_member(json_object *json, const struct placement *placement,
                       struct tree_member *member, struct error *error)
{
    int64_t host, last_host = (int64_t)placement->hosts.count - 1;
    char copy[FIELDS_SIZE], *fields[FIELDS];

    if (!split_fields(json, copy, fields) || !guid_parse(fields[0], &member->guid) ||
        !guid_parse(fields[1], &member->switch_guid))
        return fail(error, "a member must be \"GUID SWITCH_GUID HOST ADAPTER\"");
    if (!number_parse(fields[2], last_host < 0 ? -1 : 0, last_host, &host))
        return fail(error, "a member's host is not one of \"hosts\"");
    member->host = host < 0 ? PLACEMENT_NO_HOST : (uint32_t)host;
    memccpy(member->hca, fields[3], '\0', sizeof member->hca - 1);
    return 0;
}

static int read_link(json_object *json, struct tree_link *link, struct error *error)
{
    char copy[FIELDS_SIZE], *fields[FIELDS];
    int64_t child_port, parent_port;

    if (!split_fields(json, copy, fields) || !guid_parse(fields[0], &link->child) ||
        !number_parse(fields[1], 0, UINT8_MAX, &child_port) ||
        !guid_parse(fields[2], &link->parent) ||
        !number_parse(fields[3], 0, UINT8_MAX, &parent_port))
        return fail(error, "a link must be \"CHILD_GUID PORT PARENT_GUID PORT\"");
    link->child_port = (uint8_t)child_port;
    link->parent_port = (uint8_t)parent_port;
    return 0;
}

static int by_child(const void *left, const void *right)
{
    const struct tree_link *a = left, *b = right;

    return (a->child > b->child) - (a->child < b->child);
}

static bool reaches_root(const struct tree *tree, const struct tree_link *sorted, uint64_t guid)
{
    for (uint32_t steps = 0; guid != tree->root; steps++) {
        struct tree_link key = {.child = guid};
        const struct tree_link *up = bsearch(&key, sorted, tree->link_count, sizeof key, by_child);
        if (!up || steps == tree->link_count)
            return false;
        guid = up->parent;
    }
    return true;
}

int tree_check_shape(const struct tree *tree, struct error *error)
{
    struct tree_link *sorted = calloc(tree->link_count + 1, sizeof *sorted);
    bool sound = true;

    if (!sorted)
        return fail_memory(error);
    memcpy(sorted, tree->links, tree->link_count * sizeof *sorted);
    qsort(sorted, tree->link_count, sizeof *sorted, by_child);
    for (uint32_t i = 0; i < tree->link_count && sound; i++)
        sound = sorted[i].child != tree->root &&
                (i == 0 || sorted[i].child != sorted[i - 1].child) &&
                reaches_root(tree, sorted, sorted[i].child);
    for (uint32_t i = 0; i < tree->member_count && sound; i++)
        sound = reaches_root(tree, sorted, tree->members[i].switch_guid);
    free(sorted);
    return sound ? 0 : fail(error, "its links do not form a tree over its members");
}

static int read_tree(json_object *json, const struct placement *placement, struct tree *tree,
                     struct error *error)
{
    json_object *members = json_get(json, "members", json_type_array);
    json_object *links = json_get(json, "links", json_type_array);

    if (read_number(json, "id", 0, PLACEMENT_MAX_IDS - 1, &tree->id, error) < 0 ||
        read_number(json, "rail", 0, placement->rails - 1, &tree->rail, error) < 0 ||
        read_number(json, "group", 0, placement->groups - 1, &tree->group, error) < 0 ||
        read_guid(json, "root", &tree->root, error) < 0)
        return -1;
    if (json_length(members) < 2 || !links)
        return fail(error, "it needs \"links\" and at least two \"members\"");
    tree->member_count = (uint32_t)json_length(members);
    tree->link_count = (uint32_t)json_length(links);
    if (!(tree->members = calloc(tree->member_count, sizeof *tree->members)) ||
        !(tree->links = calloc(tree->link_count + 1, sizeof *tree->links)))
        return fail_memory(error);
    for (uint32_t i = 0; i < tree->member_count; i++)
        if (read_member(json_object_array_get_idx(members, i), placement, &tree->members[i],
                        error) < 0)
            return -1;
    for (uint32_t i = 0; i < tree->link_count; i++)
        if (read_link(json_object_array_get_idx(links, i), &tree->links[i], error) < 0)
            return -1;
    return tree_check_shape(tree, error);
}

static int read_placement(json_object *json, struct placement *placement, struct error *error)
{
    json_object *hosts = json_get(json, "hosts", json_type_array);
    json_object *trees = json_get(json, "trees", json_type_array);
    struct error cause;

    if (!tree_type_parse(json_get_text(json, "type", ""), &placement->type) ||
        placement->type == TREE_ANY)
        return fail(error, "\"type\" must be sat or llt");
    if (!hosts || !trees)
        return fail(error, "\"hosts\" and \"trees\" must be arrays");
    if (read_number(json, "rails", 1, INT32_MAX, &placement->rails, error) < 0 ||
        read_number(json, "groups", 1, INT32_MAX, &placement->groups, error) < 0 ||
        read_number(json, "host_rails", 0, INT32_MAX, &placement->host_rails, error) < 0 ||
        json_read_texts(json, "hosts", &placement->hosts, error) < 0 ||
        json_read_texts(json, "nvlink_roles", &placement->nvlink_roles, error) < 0 ||
        json_read_texts(json, "spares", &placement->spares, error) < 0)
        return -1;
    if (placement->nvlink_roles.count && placement->nvlink_roles.count != placement->hosts.count)
        return fail(error, "\"nvlink_roles\" must have an item for each host");
    if (!(placement->trees = calloc(json_length(trees) + 1, sizeof *placement->trees)))
        return fail_memory(error);
    placement->tree_count = (uint32_t)json_length(trees);
    for (uint32_t i = 0; i < placement->tree_count; i++)
        if (read_tree(json_object_array_get_idx(trees, i), placement, &placement->trees[i],
                      &cause) < 0)
            return fail(error, "tree %u: %s", i, cause.text);
    return 0;
}

int placement_from_json(json_object *json, struct placement *placement, struct error *error)
{
    *placement = (struct placement){0};
    if (read_placement(json, placement, error) == 0)
        return 0;
    placement_free(placement);
    return -1;
}

const char *placement_bystander_hcas(const struct placement *placement, uint32_t host)
{
    if (host >= placement->nvlink_roles.count)
        return NULL;
    const char *space = strchr(placement->nvlink_roles.items[host], ' ');
    if (!space)
        return NULL;
    return space + 1;
}

static int by_host(const void *host, const void *member)
{
    uint32_t a = *(const uint32_t *)host, b = ((const struct tree_member *)member)->host;

    return (a > b) - (a < b);
}

const struct tree_member *tree_find_member(const struct tree *tree, uint32_t host)
{
    return bsearch(&host, tree->members, tree->member_count, sizeof *tree->members, by_host);
}
