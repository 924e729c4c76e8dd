/* An application proves that it has the job key, and reads its trees. */
#include <stdlib.h>
#include <string.h>

#include "am/report/verdict.h"
#include "am/server/operations.h"
#include "common/hostlist.h"
#include "common/number.h"
#include "common/wire/link.h"
#include "common/wire/proof.h"

int op_challenge(struct call *call, struct error *error)
{
    struct timekeeper *time = core_time(call->server->core);
    unsigned char bytes[PROTOCOL_CHALLENGE_BYTES];

    if (!time->random(time, bytes, sizeof bytes))
        return fail(error, "no random numbers");
    hex_format(bytes, sizeof bytes, call->challenge);
    json_object *reply = json_object_new_object();
    json_put_text(reply, "challenge", call->challenge);
    call_reply(call, reply);
    return 0;
}

/* Without members and links, which for a large job would be most of a megabyte to every rank. */
static json_object *tree_summary(struct driver *driver, const struct tree *tree, uint32_t host)
{
    const struct tree_member *member =
        host == PLACEMENT_NO_HOST ? NULL : tree_find_member(tree, host);
    json_object *summary = json_object_new_object();

    json_put_int(summary, "id", tree->id);
    json_put_int(summary, "rail", tree->rail);
    json_put_int(summary, "group", tree->group);
    json_put_guid(summary, "root", tree->root);
    json_put_int(summary, "member_count", tree->member_count);
    json_put_int(summary, "switch_count", tree->link_count + 1);
    if (member) {
        json_put_text(summary, "hca", member->hca);
        json_put_guid(summary, "port", member->guid);
        json_put_guid(summary, "switch", member->switch_guid);
        if (driver->node_address)
            json_put_text(summary, "node_address",
                          driver->node_address(driver, member->switch_guid));
    }
    return summary;
}

/* The hosts that share this one's trees, in the order of their ranks. */
static void put_group_hosts(json_object *reply, const struct placement *placement, uint32_t host)
{
    const struct tree *tree = placement->trees, *end = tree + placement->tree_count;

    while (tree < end && !tree_find_member(tree, host))
        tree++;
    const char **names = tree < end ? calloc(tree->member_count, sizeof *names) : NULL;
    for (uint32_t i = 0; names && i < tree->member_count; i++)
        names[i] = placement->hosts.items[tree->members[i].host];
    char *list = names ? hostlist_compress(names, tree->member_count) : NULL;
    json_put_text(reply, "group_hosts", list);
    free(list);
    free(names);
}

static json_object *describe_grant(const struct grant *grant, const char *host_name)
{
    const struct placement *placement = grant->shared.placement;
    uint32_t host = placement_find_host(placement, host_name);
    json_object *reply = json_object_new_object(), *trees = json_object_new_array();

    json_put_text(reply, "cluster", grant->cluster);
    json_put_text(reply, "job", grant->job_id);
    json_put_text(reply, "type", tree_type_word(placement->type));
    json_put_text(reply, "driver", core_driver(grant->core)->name);
    json_put_int(reply, "host_count", (int64_t)placement->hosts.count);
    json_put_int(reply, "rails", placement->rails);
    json_put_int(reply, "groups", placement->groups);
    if (grant->job->run->facts.words.shape.cyclic)
        json_put_bool(reply, "cyclic", true);
    if (placement->spares.count)
        json_put_int(reply, "spares", (int64_t)placement->spares.count);
    if (placement_has_spare(placement, host_name))
        json_put_bool(reply, "spare", true);
    /* Only a driver that carries data has ranks that join. */
    if (core_driver(grant->core)->node_address &&
        (placement->groups > 1 || placement->spares.count || placement->nvlink_roles.count))
        put_group_hosts(reply, placement, host);
    for (uint32_t t = 0; t < placement->tree_count; t++)
        json_push(trees, tree_summary(core_driver(grant->core), &placement->trees[t], host));
    json_put(reply, "trees", trees);
    return reply;
}

/* Takes over the description. Only one who has the job key can make the result, or read it. */
static json_object *encrypt_description(const struct attachment *attachment,
                                        json_object *description)
{
    const char *text = json_text(description);
    char *encrypted = text ? proof_encrypt(attachment, text) : NULL;
    json_object *reply = encrypted ? json_object_new_object() : NULL;

    json_put_text(reply, "encrypted", encrypted);
    free(encrypted);
    json_object_put(description);
    return reply;
}

int op_attach(struct call *call, struct error *error)
{
    const char *id, *proof, *host = "",
                            *nonce = json_get_text(call->request, "client_challenge", NULL);

    if (request_require_text(call->request, "grant", PROTOCOL_MAX_NAME, &id, error) < 0 ||
        request_require_text(call->request, "proof", PROOF_TEXT_SIZE, &proof, error) < 0 ||
        json_read_text(call->request, "host", HOSTLIST_MAX_NAME, &host, error) < 0)
        return -1;
    if (nonce && !challenge_is_valid(nonce))
        return fail(error, "\"client_challenge\" must be 32 hexadecimal digits");
    if (!call->challenge[0])
        return fail(error, "ask for a challenge first, on the same connection");
    const struct grant *grant = core_find_grant(call->server->core, id);
    bool is_live = grant && grant->job && grant->state == GRANT_LIVE && !grant->observed;
    bool proved = is_live && proof_holds(grant->shared.key, id, call->challenge, proof);
    struct driver *driver = core_driver(call->server->core);
    if (is_live && !proved && driver->wrong_key)
        driver->wrong_key(driver, call_socket(call));
    json_object *reply = proved ? describe_grant(grant, host) : NULL;
    if (proved && nonce)
        reply = encrypt_description(
            &(struct attachment){grant->shared.key, call->challenge, nonce, host}, reply);
    call->challenge[0] = '\0';
    if (proved)
        call_reply(call, reply);
    else
        call_fail(call, "wrong_key", "the key is wrong, or the grant has ended");
    return 0;
}
