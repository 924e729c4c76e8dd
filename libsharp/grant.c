/* The public calls on a grant. */
#include "libsharp/grant.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/number.h"

static unsigned get_count(json_object *object, const char *key)
{
    return (unsigned)json_get_int(object, key, 0);
}

static struct sharp_tree_info read_tree(json_object *json)
{
    struct sharp_tree_info tree = {
        .id = get_count(json, "id"),
        .rail = get_count(json, "rail"),
        .group = get_count(json, "group"),
        .member_count = get_count(json, "member_count"),
        .switch_count = get_count(json, "switch_count"),
        .hca = json_get_text(json, "hca", NULL),
    };

    guid_parse(json_get_text(json, "root", ""), &tree.root_guid);
    guid_parse(json_get_text(json, "port", ""), &tree.port_guid);
    return tree;
}

static enum sharp_status read_reply(struct sharp_grant *grant, struct error *error)
{
    json_object *reply = grant->reply, *trees = json_get(reply, "trees", json_type_array);

    grant->info = (struct sharp_grant_info){
        .id = grant->source.id,
        .cluster = json_get_text(reply, "cluster", ""),
        .job = json_get_text(reply, "job", ""),
        .driver = json_get_text(reply, "driver", ""),
        .host = grant->source.host,
        .type = json_has_text(reply, "type", "sat") ? SHARP_TREE_STREAMING : SHARP_TREE_LOW_LATENCY,
        .host_count = get_count(reply, "host_count"),
        .rail_count = get_count(reply, "rails"),
        .group_count = get_count(reply, "groups"),
        .tree_count = (unsigned)json_length(trees),
        .is_spare = json_get_bool(reply, "spare"),
    };
    if (grant->info.tree_count == 0)
        return fail_with(SHARP_ERR_PROTOCOL, error, "sharp_am's answer lists no tree");
    if (!(grant->trees = calloc(grant->info.tree_count, sizeof *grant->trees)))
        return fail_with(SHARP_ERR_NO_MEMORY, error, "out of memory");
    for (unsigned i = 0; i < grant->info.tree_count; i++)
        grant->trees[i] = read_tree(json_object_array_get_idx(trees, i));
    return SHARP_OK;
}

enum sharp_status report(enum sharp_status status, const struct error *cause,
                         struct sharp_error *error)
{
    if (status != SHARP_OK && error)
        snprintf(error->message, sizeof error->message, "%s", cause->text);
    return status;
}

enum sharp_status sharp_grant_open(const struct sharp_options *options, struct sharp_grant **result,
                                   struct sharp_error *error)
{
    struct error cause = {"out of memory"};

    if (!result)
        return report(SHARP_ERR_INVALID, &(struct error){"there is nowhere to put the grant"},
                      error);
    struct sharp_grant *grant = calloc(1, sizeof *grant);
    enum sharp_status status =
        grant ? source_read(options, &grant->source, &cause) : SHARP_ERR_NO_MEMORY;
    if (status == SHARP_OK)
        status = attach(&grant->source, &grant->reply, &cause);
    if (status == SHARP_OK)
        status = read_reply(grant, &cause);
    if (status != SHARP_OK)
        sharp_grant_close(grant);
    *result = status == SHARP_OK ? grant : NULL;
    return report(status, &cause, error);
}

void sharp_grant_close(struct sharp_grant *grant)
{
    if (!grant)
        return;
    json_object_put(grant->reply);
    free(grant->trees);
    explicit_bzero(grant->source.key, sizeof grant->source.key);
    free(grant);
}

const struct sharp_grant_info *sharp_grant_info(const struct sharp_grant *grant)
{
    return grant ? &grant->info : NULL;
}

const struct sharp_tree_info *sharp_grant_tree(const struct sharp_grant *grant, unsigned index)
{
    return grant && index < grant->info.tree_count ? &grant->trees[index] : NULL;
}

const char *sharp_status_text(enum sharp_status status)
{
    switch (status) {
    case SHARP_OK:
        return "success";
    case SHARP_ERR_INVALID:
        return "invalid argument or variable";
    case SHARP_ERR_NO_MEMORY:
        return "out of memory";
    case SHARP_ERR_NO_GRANT:
        return "the job has no grant";
    case SHARP_ERR_UNREACHABLE:
        return "no answer";
    case SHARP_ERR_KEY:
        return "wrong key, or the grant has ended";
    case SHARP_ERR_PROTOCOL:
        return "the answer was not understood";
    case SHARP_ERR_UNSUPPORTED:
        return "the driver carries no data";
    case SHARP_ERR_NO_RESOURCE:
        return "no room for the group";
    case SHARP_ERR_TIMEOUT:
        return "other ranks did not come in time";
    case SHARP_ERR_PEER:
        return "a rank or every rail is lost";
    case SHARP_ERR_MISMATCH:
        return "the ranks' calls do not agree";
    }
    return "unknown status";
}

const char *sharp_version(void)
{
    return PACKAGE_VERSION;
}
