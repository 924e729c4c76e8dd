/*
 * How a group comes about. Each child proves the job key and counts the ranks below it; when the
 * root has counted all, the group is ready. So it may use any of the tree's hosts.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

#include "common/number.h"
#include "soft/an/group.h"

enum {
    /* Ranks in separate network namespaces cannot find each other, and each have a link. */
    LINKS_PER_CHILD = 16
};

static struct hello hello_for_parent(const struct group *group)
{
    const struct part_config *config = &group->part->config;
    struct hello hello = {.magic = FRAME_MAGIC,
                          .ranks = group->ranks,
                          .node = config->parent.guid,
                          .sender = config->node};

    memcpy(hello.tree, config->tree, sizeof hello.tree);
    memcpy(hello.group, group->id, sizeof hello.group);
    return hello;
}

static void enter(struct link *link, const struct hello *hello, struct part *part);

static void call_parent_here(struct group *group)
{
    struct hello hello = hello_for_parent(group);
    struct link *twin = link_new(group->an, -1, LINK_OPEN);

    if (!twin) {
        group_end(group, CLOSE_FULL, "sharp_an is out of memory");
        return;
    }
    twin->twin = group->parent;
    group->parent->twin = twin;
    enter(twin, &hello, part_find(group->an, hello.node, hello.tree));
}

static void call_parent(struct group *group)
{
    const struct endpoint *endpoint = &group->part->config.parent_endpoint;
    int fd = endpoint->length ? endpoint_connect(endpoint, SOCK_STREAM) : -1;

    if ((endpoint->length && fd < 0) || !(group->parent = link_new(group->an, fd, LINK_CALLING))) {
        group_end(group, CLOSE_LOST, "cannot reach the next node: %s", strerror(errno));
        return;
    }
    group->parent->group = group;
    group->parent->to_node = true;
    if (!endpoint->length)
        call_parent_here(group);
}

static bool has_one_stream(const struct an *an, const struct part *part)
{
    return an->settings->strict && part->config.streams;
}

/* A group that is ready takes nobody in, so its name is free for the next. */
static struct group *find_or_add(struct an *an, struct part *part, const struct hello *hello)
{
    struct group *group;

    DL_FOREACH(part->groups, group) {
        if (!group->ready && !memcmp(group->id, hello->group, sizeof group->id))
            return group;
    }
    if (part->group_count >= (has_one_stream(an, part) ? 1 : an->settings->max_groups_per_tree) ||
        !(group = calloc(1, sizeof *group)))
        return NULL;
    *group = (struct group){.an = an, .part = part, .ranks = hello->ranks};
    memcpy(group->id, hello->group, sizeof group->id);
    DL_APPEND(part->groups, group);
    part->group_count++;
    an->group_count++;
    return group;
}

static void enter(struct link *link, const struct hello *hello, struct part *part)
{
    const struct neighbour *child = part ? part_find_child(&part->config, hello->sender) : NULL;
    struct group *group = child ? find_or_add(link->an, part, hello) : NULL;

    if (!child) {
        link_dismiss(link, CLOSE_LOST,
                     part ? "the port is no member of the tree"
                          : "the node does not hold the tree; has the grant ended?");
        return;
    }
    if (!group || group->child_count >= LINKS_PER_CHILD * part->config.child_count) {
        part_note_use(link->an, part, USE_FELL_BACK);
        link_dismiss(link, CLOSE_FULL,
                     has_one_stream(link->an, part)
                         ? "another group streams on the tree, and a switch has room for one"
                         : "the tree has no room for one more group");
        return;
    }
    link_set_state(link, LINK_OPEN);
    link->group = group;
    link->sender = hello->sender;
    link->to_node = child->is_switch;
    DL_APPEND2(group->children, link, prev_child, next_child);
    group->child_count++;
    link_say(link, (struct frame){.kind = FRAME_WELCOME}, NULL);
    if (group->ranks != hello->ranks)
        group_end(group, CLOSE_MISMATCH, "one rank says that the group has %u ranks, another %u",
                  group->ranks, hello->ranks);
    else if (part->config.has_parent && !group->parent)
        call_parent(group);
}

void group_challenge(struct link *link)
{
    struct challenge challenge = {.magic = FRAME_MAGIC};

    if (getrandom(link->nonce, sizeof link->nonce, 0) != sizeof link->nonce) {
        link_dismiss(link, CLOSE_LOST, "sharp_an has no random numbers");
        return;
    }
    memcpy(challenge.nonce, link->nonce, sizeof challenge.nonce);
    for (size_t i = 0; i < COUNT_OF(challenge.queue_pairs); i++)
        if (link->an->join_ports[i].ud)
            challenge.queue_pairs[i] = *ud_address(link->an->join_ports[i].ud);
    link_say(link, (struct frame){.kind = FRAME_CHALLENGE, .length = sizeof challenge}, &challenge);
}

void group_admit(struct link *link, const struct hello *hello)
{
    if (hello->magic != FRAME_MAGIC || !memchr(hello->tree, '\0', sizeof hello->tree) ||
        hello->ranks == 0 || hello->ranks > FRAME_MAX_RANKS) {
        link_dismiss(link, CLOSE_LOST, "sharp_an does not understand the greeting");
        return;
    }
    struct part *part = part_find(link->an, hello->node, hello->tree);
    if (part && (memcmp(hello->nonce, link->nonce, sizeof link->nonce) ||
                 !hello_holds(hello, part->config.key))) {
        traps_raise(&link->an->traps, link->source, false);
        link_set_state(link, LINK_SHUNNED);
        return;
    }
    enter(link, hello, part);
}

void group_greet(struct link *link, const struct packet *packet)
{
    struct hello hello = {0};

    if (packet->frame.kind == FRAME_HELLO && packet->frame.length == sizeof hello)
        memcpy(&hello, packet->payload, sizeof hello);
    group_admit(link, &hello);
}

static bool answer_challenge(struct group *group, const struct packet *packet)
{
    struct hello hello = hello_for_parent(group);
    struct challenge challenge;

    if (packet->frame.length != sizeof challenge)
        return false;
    memcpy(&challenge, packet->payload, sizeof challenge);
    memcpy(hello.nonce, challenge.nonce, sizeof hello.nonce);
    if (challenge.magic != FRAME_MAGIC || !hello_sign(&hello, group->part->config.key))
        return false;
    link_say(group->parent, (struct frame){.kind = FRAME_HELLO, .length = sizeof hello}, &hello);
    return true;
}

static int by_lowest_rank(const struct link *a, const struct link *b)
{
    return (a->census.lowest > b->census.lowest) - (a->census.lowest < b->census.lowest);
}

/* Combining in the order of ranks, not of arrival, makes floating results repeatable. */
static void become_ready(struct group *group)
{
    for (struct link *child = group->children; child; child = child->next_child) {
        if (!child->census.count) {
            group_end(group, CLOSE_MISMATCH, "more ranks have come than the group has");
            return;
        }
    }
    group->ready = true;
    DL_SORT2(group->children, by_lowest_rank, prev_child, next_child);
    for (struct link *child = group->children; child; child = child->next_child)
        link_say(child, (struct frame){.kind = FRAME_READY}, NULL);
}

static void count_ranks(struct group *group)
{
    struct census total = {0};

    for (struct link *child = group->children; child; child = child->next_child)
        census_add(&total, &child->census);
    if (total.count > group->ranks ||
        (total.count == group->ranks && !census_is_complete(&total, group->ranks)))
        group_end(group, CLOSE_MISMATCH, "two processes have joined with the same rank");
    else if (!group->parent && total.count == group->ranks)
        become_ready(group);
    else if (group->parent && group->parent->state == LINK_OPEN && total.count)
        link_say(group->parent, (struct frame){.kind = FRAME_CENSUS, .length = sizeof total},
                 &total);
}

bool group_form(struct link *link, struct packet *packet)
{
    struct group *group = link->group;
    unsigned kind = packet->frame.kind;

    if (link->state == LINK_CALLING && kind == FRAME_CHALLENGE)
        return answer_challenge(group, packet);
    if (link->state == LINK_CALLING && kind == FRAME_WELCOME) {
        link_set_state(link, LINK_OPEN);
    } else if (link == group->parent && kind == FRAME_READY) {
        become_ready(group);
        return true;
    } else if (link != group->parent && kind == FRAME_CENSUS &&
               packet->frame.length == sizeof link->census) {
        memcpy(&link->census, packet->payload, sizeof link->census);
    } else {
        return false;
    }
    count_ranks(group);
    return true;
}
