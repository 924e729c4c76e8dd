/* The store's charges. No crash and no failed commit may lose one, or count one twice. */
#include <stdlib.h>
#include <string.h>

#include "tests/sim/sim.h"

struct stored_charge {
    int64_t id;
    bool was_told; /* a job has been told of the grant that it counts */
    struct usage_sums sums;
    UT_hash_handle hh;
};

static struct stored_charge *find_or_add(struct sim *sim, int64_t id)
{
    struct stored_charge *stored;

    HASH_FIND(hh, sim->charges, &id, sizeof id, stored);
    if (stored)
        return stored;
    stored = sim_alloc(sizeof *stored);
    stored->id = id;
    HASH_ADD(hh, sim->charges, id, sizeof id, stored);
    return stored;
}

static void add(struct usage_sums *total, struct usage_sums more, int sign)
{
    total->tree_ms += sign * more.tree_ms;
    total->jobs += sign * more.jobs;
    total->refusals += sign * more.refusals;
}

void charges_write(struct sim *sim, const struct store_row *row)
{
    json_object *value = json_parse_object(row->value, strlen(row->value), NULL);
    enum evidence evidence;
    struct charge charge;
    int64_t id;

    if (!charge_parse_name(row->name, &id, &evidence) || charge_read_json(value, &charge, NULL) < 0)
        sim_fail(sim, "the charge %s cannot be read", row->name);
    struct stored_charge *stored = find_or_add(sim, id);
    add(&sim->charged, stored->sums, -1);
    if (charge.type == CHARGE_HELD)
        stored->sums = (struct usage_sums){.tree_ms = charge_share(&charge, 0, INT64_MAX),
                                           .jobs = charge.count};
    if (charge.type == CHARGE_REFUSED)
        stored->sums = (struct usage_sums){.refusals = charge.count};
    add(&sim->charged, stored->sums, 1);
    json_object_put(value);
}

void charges_note_usage(struct sim *sim, const char *text, int sign)
{
    json_object *value = json_parse_object(text, strlen(text), NULL);

    add(&sim->lifetime,
        (struct usage_sums){json_get_int(value, "tree_ms", 0), json_get_int(value, "jobs", 0),
                            json_get_int(value, "refusals", 0)},
        sign);
    json_object_put(value);
}

void charges_expect(struct sim *sim, const struct grant *grant)
{
    find_or_add(sim, grant->meter.first_id)->was_told = true;
}

void check_charges_add_up(const struct sim *sim)
{
    if (!sim->was_restored && memcmp(&sim->charged, &sim->lifetime, sizeof sim->charged))
        sim_fail(sim, "the stored charges do not add up to the stored sums");
}

void check_grants_are_charged(const struct sim *sim)
{
    if (sim->was_restored)
        return;
    for (const struct stored_charge *stored = sim->charges; stored; stored = stored->hh.next)
        if (stored->was_told && stored->sums.jobs != 1)
            sim_fail(sim, "a job was told of a grant that no charge counts");
}

void charges_free(struct sim *sim)
{
    struct stored_charge *stored = sim->charges;

    HASH_CLEAR(hh, sim->charges);
    while (stored) {
        struct stored_charge *next = stored->hh.next;
        free(stored);
        stored = next;
    }
}
