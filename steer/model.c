/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "steer/model.h"

#include <stdlib.h>
#include <string.h>

#include "common/number.h"

enum {
    /* Slurm's locks are held during a search, so it gets fewer steps than the daemon's. */
    MAX_SEARCH_BUDGET = 200
};

static int read_rules(json_object *reply, struct rules_copy *rules, struct error *error)
{
    int result = snapshot_read_rules(json_get(reply, "rules", json_type_object), rules, error);

    if (rules->settings.tree_search_budget > MAX_SEARCH_BUDGET)
        rules->settings.tree_search_budget = MAX_SEARCH_BUDGET;
    return result;
}

static int build(struct model *model, json_object *reply, struct error *error)
{
    if (read_rules(reply, &model->rules, error) < 0)
        return -1;
    model->fabric = snapshot_read_fabric(json_get_text(reply, "fabric", ""), error);
    if (!model->fabric)
        return -1;
    /* A pending job's comment names no other user's job, whatever PrivateData is. */
    static const struct privacy all_private;
    model->policy = (struct policy){
        .privacy = &all_private,
        .settings = &model->rules.settings,
        .fabric = model->fabric,
        .allocator = allocator_create(model->fabric, &model->rules.settings, error),
        .tenancy = &model->rules.tenancy,
        .accounts = model->rules.accounts,
    };
    if (!model->policy.allocator)
        return -1;
    /* The daemon sends the fabric again whenever its drains change. */
    json_object *rules = json_get(reply, "rules", json_type_object);
    json_object *drains = json_get(rules, "drains", json_type_array);
    if (allocator_set_drains(model->policy.allocator, drains, error) < 0)
        return -1;
    model->has_rails_down = allocator_has_drains(model->policy.allocator);
    for (uint32_t i = 0; i < model->fabric->host_count; i++) {
        const struct fabric_host *host = &model->fabric->hosts[i];
        model->has_rails_down |= host->rail_count < host->usual_rails;
    }
    /* This takes most of a second on the largest fabrics, which no call under Slurm's locks has. */
    if (allocator_prepare(model->policy.allocator) < 0)
        return fail_memory(error);
    model->chooser = chooser_create(model->fabric);
    if (!model->chooser || node_map_init(&model->map, model->fabric) < 0)
        return fail_memory(error);
    return 0;
}

/* model_apply finds grants by bisection, so their serials must rise. */
static int check_order(const struct holding_copies *copies, struct error *error)
{
    uint64_t previous = 0;

    for (size_t i = 0; i < copies->count; i++) {
        if (copies->items[i].serial <= previous)
            return fail(error, "the snapshot's grants are out of order");
        previous = copies->items[i].serial;
    }
    return 0;
}

int update_read(struct update *update, json_object *reply, struct error *error)
{
    const char *holdings = json_get_text(reply, "holdings", NULL);

    if (!holdings)
        return fail(error, "the snapshot has no list of grants");
    if (snapshot_read_holdings(holdings, &update->holdings, error) < 0)
        return -1;
    if (check_order(&update->holdings, error) < 0)
        return -1;
    if (json_get_text(reply, "fabric", NULL)) {
        update->model = calloc(1, sizeof *update->model);
        if (!update->model)
            return fail_memory(error);
        return build(update->model, reply, error);
    }
    if (!json_get(reply, "rules", json_type_object))
        return 0;
    update->has_rules = true;
    return read_rules(reply, &update->rules, error);
}

void update_free(struct update *update)
{
    model_free(update->model);
    if (update->has_rules)
        rules_copy_free(&update->rules);
    holding_copies_free(&update->holdings);
}

void model_free(struct model *model)
{
    if (!model)
        return;
    while (model->held_count)
        model_drop(model, model->held);
    free(model->held);
    node_map_free(&model->map);
    chooser_free(model->chooser);
    allocator_free(model->policy.allocator);
    rules_copy_free(&model->rules);
    fabric_free(model->fabric);
    free(model);
}

struct held *model_hold(struct model *model, struct holding *holding)
{
    if (!holding)
        return NULL;
    struct held *all = reallocarray(model->held, model->held_count + 1, sizeof *all);
    if (!all) {
        holding_free(holding);
        return NULL;
    }
    model->held = all;
    all[model->held_count] = (struct held){.holding = holding};
    return &all[model->held_count++];
}

void model_count(struct model *model, struct held *held, bool counts)
{
    if (counts && !held->is_entered)
        allocator_enter(model->policy.allocator, held->holding, false);
    else if (!counts && held->is_entered)
        allocator_lift(model->policy.allocator, held->holding);
    held->is_entered = counts;
}

void model_drop(struct model *model, struct held *held)
{
    model_count(model, held, false);
    holding_free(held->holding);
    *held = model->held[--model->held_count];
}

/* The allocator and the policy point to the model's own rules, so their contents change places. */
static void swap_rules(struct model *model, struct rules_copy *fresh)
{
    struct rules_copy old = model->rules;

    model->rules = *fresh;
    *fresh = old;
    model->rules.tenancy.settings = &model->rules.settings;
    fresh->tenancy.settings = &fresh->settings;
    model->policy.accounts = model->rules.accounts;
}

static int by_serial(const void *serial, const void *copy)
{
    uint64_t a = *(const uint64_t *)serial, b = ((const struct holding_copy *)copy)->serial;

    return (a > b) - (a < b);
}

static int add_grant(struct model *model, struct holding_copy *copy, const char *cluster)
{
    int64_t job = 0;

    if (!strcmp(copy->holder.cluster, cluster))
        number_parse(copy->holder.job, 1, UINT32_MAX, &job);
    /* The grant replaces the claim that stood in for it. */
    for (size_t i = model->held_count; job && i-- > 0;)
        if (model->held[i].job == job && !model->held[i].serial)
            model_drop(model, &model->held[i]);
    struct held *held = model_hold(
        model, allocator_outline(model->policy.allocator, &copy->holder, &copy->placement));
    if (!held)
        return -1;
    held->serial = copy->serial;
    held->job = (uint32_t)job;
    model_count(model, held, true);
    return 0;
}

/* Drops the grants that the snapshot no longer lists, or sends anew. Returns how many it keeps. */
static size_t drop_ended_grants(struct model *model, const struct holding_copies *copies)
{
    size_t kept = 0;

    for (size_t i = model->held_count; i-- > 0;) {
        struct held *held = &model->held[i];
        const struct holding_copy *copy = NULL;
        if (copies->count)
            copy = bsearch(&held->serial, copies->items, copies->count, sizeof *copy, by_serial);
        if (copy && !copy->is_whole)
            kept++;
        else if (held->serial)
            model_drop(model, held);
    }
    return kept;
}

int model_apply(struct model *model, struct update *update, const char *cluster,
                struct error *error)
{
    struct holding_copies *copies = &update->holdings;
    size_t only_named = 0;

    if (update->has_rules)
        swap_rules(model, &update->rules);
    size_t kept = drop_ended_grants(model, copies);
    for (size_t i = 0; i < copies->count; i++) {
        if (!copies->items[i].is_whole)
            only_named++;
        else if (add_grant(model, &copies->items[i], cluster) < 0)
            return fail_memory(error);
    }
    if (kept != only_named)
        return fail(error, "the snapshot builds on grants that were never sent");
    return 0;
}
