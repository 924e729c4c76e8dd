#include "am/live/tracker.h"

#include <string.h>

#include "model/fabric/array.h"

enum {
    MISSES_IF_DOWN = 2,
    MISSES_IF_UNSEEN = 3,
};

struct tracked_cable {
    struct link link; /* from its lower end; the array is in this order */
    bool believed;
    unsigned misses, drops;
    int64_t missed_since, dropped_at;
};

struct round {
    const struct tracker *tracker;
    const struct survey *survey;
    bool is_certain, is_blinded;
    int64_t now;
    struct tracked_cable *cables;
    size_t count;
    struct tracker_news news;
};

static int compare_ends(const struct link_end *a, const struct link_end *b)
{
    return a->node_guid != b->node_guid ? order_of(a->node_guid, b->node_guid) : a->port - b->port;
}

static int compare_cables(const void *left, const void *right)
{
    const struct link *a = &((const struct tracked_cable *)left)->link;
    const struct link *b = &((const struct tracked_cable *)right)->link;
    int order = compare_ends(&a->near, &b->near);

    return order ? order : compare_ends(&a->far, &b->far);
}

enum finding {
    FOUND,
    REPLACED, /* one of its ports has another cable, or no longer exists */
    DOWN,
    UNSEEN,
};

static enum finding examine_end(const struct survey *survey, const struct link_end *end,
                                const struct link_end *other)
{
    const struct node *node = builder_find_node(&survey->builder, end->node_guid);
    const struct link *link = builder_find_link(&survey->builder, end->node_guid, end->port);

    if (link)
        return compare_ends(&link->far, other) ? REPLACED : FOUND;
    if (node && (node->kind != end->kind || (node->port_count && end->port > node->port_count)))
        return REPLACED;
    /* An adapter is asked only about the port that it was reached on. */
    return node && node->kind == NODE_SWITCH &&
                   !marks_have(&survey->silent, end->node_guid, end->port)
               ? DOWN
               : UNSEEN;
}

static enum finding examine(const struct survey *survey, const struct link *link)
{
    enum finding near = examine_end(survey, &link->near, &link->far);
    enum finding far = near == FOUND ? FOUND : examine_end(survey, &link->far, &link->near);

    return near < far ? near : far;
}

/* A survey with a switch that we do not know is of another fabric, not a part of ours. */
static bool is_blinded(const struct tracker *tracker, const struct survey *survey)
{
    size_t believed = 0, unseen = 0;

    for (size_t i = 0; i < survey->builder.node_count; i++) {
        const struct node *node = &survey->builder.nodes[i];
        if (node->kind == NODE_SWITCH && !builder_find_node(&tracker->believed, node->guid))
            return false;
    }
    for (size_t i = 0; i < tracker->cable_count; i++) {
        const struct tracked_cable *cable = &tracker->cables[i];
        believed += cable->believed;
        unseen += cable->believed && examine(survey, &cable->link) == UNSEEN;
    }
    return 2 * unseen > believed;
}

static bool is_flapping(const struct round *round, const struct tracked_cable *cable)
{
    int64_t limit = round->tracker->settings->link_flap_limit;

    return limit && cable->drops >= limit;
}

static void forget_old_drops(const struct round *round, struct tracked_cable *cable)
{
    if (round->now - cable->dropped_at >= 1000 * round->tracker->settings->link_hold_time)
        cable->drops = 0;
}

static void keep_found(struct round *round, const struct link *link)
{
    const struct tracker *tracker = round->tracker;
    struct tracked_cable cable = {.link = *link};
    const struct tracked_cable *known =
        tracker->cable_count
            ? bsearch(&cable, tracker->cables, tracker->cable_count, sizeof cable, compare_cables)
            : NULL;

    cable.link.far =
        builder_find_link(&round->survey->builder, link->far.node_guid, link->far.port)->near;
    if (known) {
        cable.drops = known->drops;
        cable.dropped_at = known->misses ? round->now : known->dropped_at;
    }
    forget_old_drops(round, &cable);
    cable.believed = !is_flapping(round, &cable);
    round->news.held_out += !cable.believed;
    round->cables[round->count++] = cable;
}

static void keep_missing(struct round *round, struct tracked_cable cable, enum finding finding)
{
    int64_t grace_ms = 1000 * round->tracker->settings->fabric_loss_grace;
    unsigned needed = round->is_certain ? 1 : finding == DOWN ? MISSES_IF_DOWN : MISSES_IF_UNSEEN;

    forget_old_drops(round, &cable);
    if (cable.misses == 0)
        cable.missed_since = round->now;
    if (cable.misses == 0 && finding == DOWN) {
        bool was_flapping = is_flapping(round, &cable);
        cable.drops++;
        cable.dropped_at = round->now;
        round->news.newly_held += !was_flapping && is_flapping(round, &cable);
    }
    cable.misses += cable.misses < MISSES_IF_UNSEEN;
    bool has_grace =
        finding == UNSEEN && round->is_blinded && round->now - cable.missed_since < grace_ms;
    cable.believed &= !is_flapping(round, &cable) && (has_grace || cable.misses < needed);
    round->news.out_of_sight += cable.believed && has_grace;
    round->news.unconfirmed += cable.believed && !has_grace;
    if (cable.believed || cable.drops)
        round->cables[round->count++] = cable;
}

static void sort_out(struct round *round)
{
    const struct builder *found = &round->survey->builder;

    for (size_t i = 0; i < found->link_count; i++)
        if (compare_ends(&found->links[i].near, &found->links[i].far) < 0)
            keep_found(round, &found->links[i]);
    for (size_t i = 0; i < round->tracker->cable_count; i++) {
        enum finding finding = examine(round->survey, &round->tracker->cables[i].link);
        if (finding == DOWN || finding == UNSEEN)
            keep_missing(round, round->tracker->cables[i], finding);
    }
    array_sort(round->cables, round->count, sizeof *round->cables, compare_cables);
}

/* `added` has a flag for each node of the survey, and then for each that was believed. */
static int add_node(const struct round *round, uint64_t guid, bool *added, struct builder *builder,
                    struct error *error)
{
    const struct builder *survey = &round->survey->builder, *before = &round->tracker->believed;
    const struct node *found = builder_find_node(survey, guid);
    const struct node *known = builder_find_node(before, guid);
    bool *flag = found ? &added[found - survey->nodes]
                       : &added[survey->node_count + (size_t)(known - before->nodes)];
    struct node node = found ? *found : *known;

    if (*flag)
        return 0;
    *flag = true;
    if (!*node.description && known) /* that one answer was lost */
        node.description = known->description;
    return builder_add_node(builder, &node, error);
}

static int build(const struct round *round, struct builder *builder, struct error *error)
{
    bool *added = array_new(round->survey->builder.node_count + round->tracker->believed.node_count,
                            sizeof *added);
    int result = added ? 0 : fail_memory(error);

    for (size_t i = 0; i < round->count && result == 0; i++) {
        const struct link *link = &round->cables[i].link;
        if (round->cables[i].believed &&
            (add_node(round, link->near.node_guid, added, builder, error) < 0 ||
             add_node(round, link->far.node_guid, added, builder, error) < 0 ||
             builder_add_cable(builder, link, error) < 0))
            result = -1;
    }
    free(added);
    return result < 0 ? -1 : builder_check(builder, error);
}

static bool have_same_nodes(const struct builder *a, const struct builder *b)
{
    if (a->node_count != b->node_count)
        return false;
    for (size_t i = 0; i < a->node_count; i++) {
        const struct node *x = &a->nodes[i], *y = &b->nodes[i];
        if (x->guid != y->guid || x->kind != y->kind || x->device_id != y->device_id ||
            x->system_guid != y->system_guid || strcmp(x->description, y->description))
            return false;
    }
    return true;
}

static bool is_same_end(const struct link_end *a, const struct link_end *b)
{
    return !compare_ends(a, b) && a->port_guid == b->port_guid &&
           a->runs_subnet_manager == b->runs_subnet_manager;
}

static bool believes_same_cables(const struct round *round)
{
    const struct tracker *tracker = round->tracker;

    for (size_t i = 0, j = 0;; i++, j++) {
        while (i < round->count && !round->cables[i].believed)
            i++;
        while (j < tracker->cable_count && !tracker->cables[j].believed)
            j++;
        if (i == round->count || j == tracker->cable_count)
            return i == round->count && j == tracker->cable_count;
        const struct link *now = &round->cables[i].link, *before = &tracker->cables[j].link;
        if (!is_same_end(&now->near, &before->near) || !is_same_end(&now->far, &before->far))
            return false;
        if (now->rate != before->rate)
            return false;
    }
}

int tracker_take(struct tracker *tracker, const struct survey *survey, bool is_certain,
                 int64_t now_ms, struct tracker_news *news, struct error *error)
{
    struct round round = {tracker, survey, is_certain, is_blinded(tracker, survey), .now = now_ms};
    struct builder believed = {.source = survey->builder.source};

    round.cables =
        array_new(tracker->cable_count + survey->builder.link_count / 2, sizeof *round.cables);
    if (!round.cables)
        return fail_memory(error);
    sort_out(&round);
    if (build(&round, &believed, error) < 0) {
        builder_free(&believed);
        free(round.cables);
        return -1;
    }
    *news = round.news;
    news->changed =
        !have_same_nodes(&believed, &tracker->believed) || !believes_same_cables(&round);
    tracker_free(tracker);
    tracker->believed = believed;
    tracker->cables = round.cables;
    tracker->cable_count = round.count;
    return 0;
}

void tracker_compact(struct tracker *tracker)
{
    free(tracker->believed.links);
    tracker->believed.links = NULL;
    tracker->believed.link_count = tracker->believed.link_capacity = 0;
}

struct builder *tracker_believed(struct tracker *tracker, struct error *error)
{
    struct builder *believed = &tracker->believed;
    int result = 0;

    if (believed->links)
        return believed;
    for (size_t i = 0; i < tracker->cable_count && result == 0; i++)
        if (tracker->cables[i].believed)
            result = builder_add_cable(believed, &tracker->cables[i].link, error);
    if (result == 0 && builder_check(believed, error) == 0)
        return believed;
    tracker_compact(tracker);
    return NULL;
}

void tracker_free(struct tracker *tracker)
{
    builder_free(&tracker->believed);
    free(tracker->cables);
    tracker->cables = NULL;
    tracker->cable_count = 0;
}
