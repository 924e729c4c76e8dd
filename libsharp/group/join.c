/* The leader joins the group on each of its host's trees, and tries again when that fails. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/number.h"
#include "common/rdma/node.h"
#include "common/strlist.h"
#include "libsharp/group/group.h"

enum {
    FIRST_PAUSE_MS = 20,
    LONGEST_PAUSE_MS = 500,
    RESEND_MS = 100, /* of a hello that went as a datagram */
    MOST_DATAGRAMS = 10,
    ANSWER_MS = 3000,
    /* Once one rail is ready every rank is there, and the other rails have this long. */
    STRAGGLER_MS = 3000,
    /* A welcome that has lasted this long was not taken back by a node further up. */
    SETTLED_MS = 250,
    LISTEN_MS = 20,
};

struct joining {
    struct sharp_group *group;
    const struct sharp_grant *grant;
    struct census census;
    int64_t now, started, last_in_touch, first_ready;
};

static bool names_adapter(const char *name, const char *hca)
{
    size_t length = strlen(name);

    return !strncmp(hca, name, length) && (!hca[length] || hca[length] == ':');
}

static void prepare_rail(struct sharp_group *group, const struct sharp_grant *grant, unsigned index)
{
    const struct sharp_tree_info *tree = &grant->trees[index];
    json_object *json =
        json_object_array_get_idx(json_get(grant->reply, "trees", json_type_array), index);
    struct rail *rail = &group->exchange.rails[tree->rail];
    struct error error;

    rail->state = RAIL_CLOSED;
    rail->pause_ms = FIRST_PAUSE_MS;
    rail->hello =
        (struct hello){.magic = FRAME_MAGIC, .ranks = group->info.ranks, .sender = tree->port_guid};
    tree_name(rail->hello.tree, grant->info.id, tree->group, tree->rail);
    memcpy(rail->hello.group, group->id, sizeof group->id);
    snprintf(rail->hca, sizeof rail->hca, "%s", tree->hca);
    guid_parse(json_get_text(json, "switch", ""), &rail->hello.node);
    if (endpoint_parse(json_get_text(json, "node_address", ""), false, &rail->endpoint, &error) < 0)
        group_fail(group, SHARP_ERR_PROTOCOL, "sharp_am's answer: %s", error.text);
}

/* A NULL name is any. */
static void prepare_rails(struct sharp_group *group, const struct sharp_grant *grant,
                          const char *name)
{
    bool found = false;

    for (unsigned i = 0; i < grant->info.tree_count; i++) {
        const struct sharp_tree_info *tree = &grant->trees[i];
        if (tree->hca && tree->rail < group->info.rail_count &&
            (!name || names_adapter(name, tree->hca))) {
            prepare_rail(group, grant, i);
            found = true;
        }
    }
    if (!found)
        group_fail(group, SHARP_ERR_INVALID, "%s%s%s is in none of the job's trees",
                   grant->info.host, name ? " " : "", name ? name : "");
}

static void choose_rails(struct sharp_group *group, const struct sharp_grant *grant,
                         const char *hcas)
{
    struct strlist names = {0};

    if (hcas && strlist_split(&names, hcas, ",+ ") < 0)
        group_fail(group, SHARP_ERR_NO_MEMORY, "out of memory");
    for (size_t i = 0; i < names.count; i++)
        prepare_rails(group, grant, names.items[i]);
    if (!names.count)
        prepare_rails(group, grant, NULL);
    strlist_free(&names);
}

/* In a simulated fabric the rail's adapter is not one of this host's, and then any will do. */
static void open_queue_pair(struct sharp_group *group, struct rail *rail,
                            const struct challenge *challenge)
{
    struct error error;
    bool user_qkey;

    ud_close(rail->ud); /* of an earlier try, perhaps with another sharp_an */
    rail->ud = NULL;
    if (!challenge->queue_pairs[true].queue_pair || !rdma_node_has_device())
        return;
    if (ud_read_qkey_choice(&user_qkey, &error) < 0) {
        group_fail(group, SHARP_ERR_INVALID, "%s", error.text);
        return;
    }
    rail->queue_pair = challenge->queue_pairs[user_qkey];
    const char *adapter = rdma_node_has_adapter(rail->hca) ? rail->hca : NULL;
    rail->ud = ud_open(adapter, user_qkey, &error);
    if (!rail->ud && errno == ENETDOWN)
        rail_close(rail, CLOSE_LOST, "%s", error.text);
    else if (!rail->ud)
        group_fail(group, SHARP_ERR_NO_RESOURCE, "%s", error.text);
    else if (!rail->queue_pair.queue_pair)
        group_fail(group, SHARP_ERR_UNREACHABLE,
                   "sharp_an at %s may not use the privileged QKey: set SHARP_USE_USER_QKEY=TRUE",
                   rail->endpoint.text);
}

static void greet_over_tcp(struct rail *rail)
{
    ud_close(rail->ud);
    rail->ud = NULL;
    rail_send(rail, (struct frame){.kind = FRAME_HELLO, .length = sizeof rail->hello},
              &rail->hello);
}

static void greet(struct joining *joining, struct rail *rail)
{
    struct challenge challenge;

    memcpy(&challenge, rail->control, sizeof challenge);
    memcpy(rail->hello.nonce, challenge.nonce, sizeof challenge.nonce);
    if (challenge.magic != FRAME_MAGIC || !hello_sign(&rail->hello, joining->grant->source.key)) {
        rail_close(rail, CLOSE_LOST, "%s does not speak this library's protocol",
                   rail->endpoint.text);
        return;
    }
    rail->state = RAIL_GREETED;
    rail->resend_ms = 0;
    rail->datagrams = 0;
    open_queue_pair(joining->group, rail, &challenge);
    if (!rail->ud && rail_is_open(rail))
        greet_over_tcp(rail);
}

void join_hear(struct rail *rail)
{
    unsigned kind = rail->in.kind;

    if (rail->state == RAIL_CALLING && kind == FRAME_CHALLENGE &&
        rail->in.length == sizeof(struct challenge)) {
        rail->state = RAIL_CHALLENGED;
    } else if (rail->state == RAIL_GREETED && kind == FRAME_WELCOME) {
        rail->state = RAIL_WELCOMED;
        rail->welcomed_ms = clock_steady_ms();
    } else if (rail->state == RAIL_WELCOMED && kind == FRAME_READY) {
        rail->state = RAIL_READY;
        rail->was_ready = true;
    } else {
        rail_close(rail, CLOSE_LOST, "%s does not speak this library's protocol",
                   rail->endpoint.text);
    }
}

/* sharp_an listens on one adapter, which a rail on another subnet cannot reach. */
static void await_welcome(struct joining *joining, struct rail *rail)
{
    if (rail->state == RAIL_GREETED && rail->ud && joining->now >= rail->resend_ms) {
        rail->resend_ms = joining->now + RESEND_MS;
        if (rail->datagrams++ == MOST_DATAGRAMS ||
            ud_send(rail->ud, &rail->queue_pair, &rail->hello, sizeof rail->hello, NULL) < 0)
            greet_over_tcp(rail);
    }
    if (joining->now - rail->called_ms >= ANSWER_MS)
        rail_close(rail, CLOSE_LOST, "sharp_an at %s does not answer%s", rail->endpoint.text,
                   rail->state == RAIL_CALLING ? "" : "; is the key right?");
}

static void advance(struct joining *joining, struct rail *rail)
{
    if (rail->state == RAIL_CLOSED && rail->cause == CLOSE_MISMATCH)
        group_fail(joining->group, SHARP_ERR_MISMATCH, "%s", rail->why_closed);
    if (rail->state == RAIL_CLOSED && joining->now >= rail->called_ms + rail->pause_ms &&
        joining->group->status == SHARP_OK) {
        rail->called_ms = joining->now;
        rail->pause_ms += rail->pause_ms < LONGEST_PAUSE_MS ? rail->pause_ms : 0;
        rail_open(rail);
    }
    if (rail->state == RAIL_CHALLENGED)
        greet(joining, rail);
    if (rail->state == RAIL_CALLING || rail->state == RAIL_GREETED)
        await_welcome(joining, rail);
    if (rail->state != RAIL_WELCOMED)
        return;
    if (joining->now - rail->welcomed_ms >= SETTLED_MS)
        joining->last_in_touch = joining->now;
    if (rail_flush(rail) && rail->census.count != joining->census.count) {
        rail->census = joining->census;
        rail_send(rail, (struct frame){.kind = FRAME_CENSUS, .length = sizeof rail->census},
                  &rail->census);
    }
}

static void count_ranks(struct joining *joining)
{
    struct sharp_group *group = joining->group;

    joining->census = census_of_rank(group->info.rank);
    for (unsigned i = 0; i < group->mate_count; i++) {
        struct census one = census_of_rank(group->mates[i].rank);
        census_add(&joining->census, &one);
        if (group->mates[i].fd < 0)
            group_fail(group, SHARP_ERR_PEER, "rank %u has gone", group->mates[i].rank);
    }
}

/* No rank knows where the others are, so ranks on different trees can only wait for each other. */
static void fail_for_absent_ranks(const struct joining *joining)
{
    struct sharp_group *group = joining->group;
    const char *hosts = json_get_text(joining->grant->reply, "group_hosts", NULL);
    char hint[256] = "";

    if (hosts)
        snprintf(hint, sizeof hint, "; this host's trees join only ranks on %.200s", hosts);
    group_fail(group, SHARP_ERR_TIMEOUT,
               "not all of the %u ranks have joined within %" PRId64 " ms%s", group->info.ranks,
               group->timeout_ms, hint);
}

static void check_deadlines(const struct joining *joining, const struct rail *last)
{
    struct sharp_group *group = joining->group;
    bool in_touch = false;

    for (unsigned i = 0; i < group->info.rail_count; i++)
        in_touch |= group->exchange.rails[i].state == RAIL_WELCOMED;
    bool overdue = joining->now - joining->started >= group->timeout_ms;
    if (overdue && in_touch)
        fail_for_absent_ranks(joining);
    else if (!in_touch && (overdue || joining->now - joining->last_in_touch >=
                                          joining->grant->source.timeout_ms))
        group_fail(group, last->cause == CLOSE_FULL ? SHARP_ERR_NO_RESOURCE : SHARP_ERR_UNREACHABLE,
                   "cannot join on any rail; %s: %s", last->hca,
                   *last->why_closed ? last->why_closed : "no answer; is the key right?");
}

/* Returns whether there is more to wait for. */
static bool take_turn(struct joining *joining)
{
    struct sharp_group *group = joining->group;
    const struct rail *waiting = NULL;

    joining->now = clock_steady_ms();
    count_ranks(joining);
    for (unsigned i = 0; i < group->info.rail_count && group->status == SHARP_OK; i++) {
        struct rail *rail = &group->exchange.rails[i];
        if (rail->was_ready && !joining->first_ready)
            joining->first_ready = joining->now;
        if (rail->was_ready || rail->state == RAIL_UNUSED || group->exchange.lost & 1U << i)
            continue;
        advance(joining, rail);
        waiting = rail;
    }
    if (waiting && !joining->first_ready)
        check_deadlines(joining, waiting);
    return group->status == SHARP_OK && waiting &&
           (!joining->first_ready || joining->now - joining->first_ready < STRAGGLER_MS);
}

void join_trees(struct sharp_group *group, const struct sharp_grant *grant, const char *hcas)
{
    struct joining joining = {.group = group, .grant = grant, .started = clock_steady_ms()};
    uint32_t missing = 0;

    joining.last_in_touch = joining.started;
    exchange_start(group);
    if (group->status != SHARP_OK)
        return;
    choose_rails(group, grant, hcas);
    while (take_turn(&joining))
        progress_listen(group, LISTEN_MS);
    for (unsigned i = 0; i < group->info.rail_count; i++) {
        struct rail *rail = &group->exchange.rails[i];
        missing |= (uint32_t)!rail->was_ready << i;
        group->info.joined_over_rdma |= rail->was_ready && rail->ud;
        ud_close(rail->ud);
        rail->ud = NULL;
        if (!rail->was_ready)
            rail->cause = CLOSE_LOST;
    }
    if (group->status == SHARP_OK)
        exchange_lose(group, missing);
}
