/* Whether a tree exists, by the slowest honest method. */
#include <stdlib.h>

#include "tests/unit/alloc/checker.h"
#include "tests/unit/unit.h"

struct question {
    const struct checker *checker;
    struct members members;
    enum tree_type type;
    enum oracle_rules rules;
    int id;
    int *depths;
    uint32_t *queue;
};

static bool may_use_switch(const struct question *question, uint32_t index)
{
    const struct checked_switch *node = &question->checker->switches[index];
    bool streams = question->type == TREE_SAT;

    if (question->rules == ORACLE_CABLING)
        return true;
    if (question->id >= node->id_limit || (streams && node->stream_limit == 0))
        return false;
    return question->rules == ORACLE_IDLE ||
           (!node->id_users[question->id] && (!streams || node->streams < node->stream_limit) &&
            node->share + checker_share(question->checker, question->type) <= 100);
}

static uint32_t terminal(const struct question *question, uint32_t member)
{
    return question->checker->fabric->adapters[question->members.adapters[member]].switch_index;
}

/* Cables run both ways, so the depths from a member's switch are its depths below every root. */
static void search_from(struct question *question, uint32_t start)
{
    const struct checker *checker = question->checker;
    bool owns_cables = question->rules == ORACLE_ALL && question->type == TREE_SAT;
    uint32_t count = may_use_switch(question, start);

    for (uint32_t i = 0; i < checker->fabric->switch_count; i++)
        question->depths[i] = i == start && count ? 0 : CHECKER_NO_TREE;
    question->queue[0] = start;
    for (uint32_t next = 0; next < count; next++) {
        const struct fabric_switch *node = &checker->fabric->switches[question->queue[next]];
        for (const struct fabric_end *end = node->ends; end < node->ends + node->end_count; end++) {
            if (question->depths[end->peer] != CHECKER_NO_TREE ||
                !may_use_switch(question, end->peer) ||
                (owns_cables && checker->cable_streams[end->cable]))
                continue;
            question->depths[end->peer] = question->depths[question->queue[next]] + 1;
            question->queue[count++] = end->peer;
        }
    }
}

static int lowest_with_id(struct question *question)
{
    uint32_t switches = question->checker->fabric->switch_count;
    int *heights = calloc(switches + 1, sizeof *heights), lowest = CHECKER_NO_TREE;

    if (!heights)
        fail_msg("out of memory");
    for (uint32_t member = 0; member < question->members.count; member++) {
        if (member > 0 && terminal(question, member) == terminal(question, member - 1))
            continue;
        search_from(question, terminal(question, member));
        for (uint32_t root = 0; root < switches; root++)
            if (question->depths[root] > heights[root])
                heights[root] = question->depths[root];
    }
    for (uint32_t root = 0; root < switches; root++)
        lowest = heights[root] < lowest ? heights[root] : lowest;
    free(heights);
    return lowest;
}

static bool id_is_in_use(const struct checker *checker, int id)
{
    for (uint32_t i = 0; i < checker->fabric->switch_count; i++)
        if (checker->switches[i].id_users[id])
            return true;
    return false;
}

int oracle_height(const struct checker *checker, struct members members, enum tree_type type,
                  enum oracle_rules rules)
{
    size_t slots = checker->fabric->switch_count + 1;
    struct question question = {checker,
                                members,
                                type,
                                rules,
                                0,
                                calloc(slots, sizeof(int)),
                                calloc(slots, sizeof(uint32_t))};
    int lowest = CHECKER_NO_TREE;

    if (!question.depths || !question.queue)
        fail_msg("out of memory");
    /* No id can do better than a lower one that nobody uses. */
    for (bool more = true; more && question.id < CHECKER_IDS; question.id++) {
        int height = lowest_with_id(&question);
        lowest = height < lowest ? height : lowest;
        more = rules >= ORACLE_SWITCHES && id_is_in_use(checker, question.id);
    }
    free(question.depths);
    free(question.queue);
    return lowest;
}

enum reason oracle_reason(const struct checker *checker, struct members members,
                          enum tree_type type)
{
    int64_t job_limit = checker->settings->reservation_max_jobs_per_hca;
    bool lacks_node = false, cable_owned = false;

    for (uint32_t i = 0; i < members.count; i++) {
        const struct checked_adapter *adapter = &checker->adapters[members.adapters[i]];
        const struct checked_switch *node =
            &checker->switches[checker->fabric->adapters[members.adapters[i]].switch_index];
        if (job_limit && adapter->jobs >= job_limit)
            return REASON_HCA_LIMIT;
        lacks_node |= (type == TREE_SAT ? node->stream_limit : node->id_limit) == 0;
        cable_owned |= type == TREE_SAT && adapter->streams;
    }
    int lowest = oracle_height(checker, members, type, ORACLE_IDLE);
    int limit = lowest + (int)checker->settings->tree_height_slack;
    if (lowest == CHECKER_NO_TREE)
        return lacks_node ||
                       oracle_height(checker, members, type, ORACLE_CABLING) != CHECKER_NO_TREE
                   ? REASON_NO_AGGREGATION_NODE
                   : REASON_NO_LINKS;
    if (oracle_height(checker, members, type, ORACLE_SWITCHES) > limit)
        return REASON_SWITCH_FULL;
    if (cable_owned || oracle_height(checker, members, type, ORACLE_ALL) > limit)
        return REASON_NO_LINKS;
    return REASON_NONE;
}

static struct members make_members(size_t count)
{
    struct members members = {calloc(count + 1, sizeof(uint32_t)), (uint32_t)count};

    if (!members.adapters)
        fail_msg("out of memory");
    return members;
}

struct members oracle_members(const struct fabric *fabric, const struct alloc_request *request,
                              unsigned rail, unsigned group)
{
    struct members members =
        make_members(request->hosts->count / (request->shape.groups ? request->shape.groups : 1));

    for (uint32_t i = 0; i < members.count; i++) {
        const char *name = request->hosts->items[group * members.count + i];
        members.adapters[i] = fabric->hosts[fabric_find_host(fabric, name)].rails[rail];
    }
    return members;
}

struct members oracle_tree_members(const struct fabric *fabric, const struct tree *tree)
{
    struct members members = make_members(tree->member_count);

    for (uint32_t i = 0; i < members.count; i++)
        members.adapters[i] = fabric_find_adapter(fabric, tree->members[i].guid);
    return members;
}
