/* ufm_flow reservation: a SHARP reservation for each grant. */
#include <string.h>
#include <strings.h>

#include "am/driver/ufm/ufm.h"

#define RESOURCES "/app/sharp/resources"

void reservation_decide(struct ufm_claim *claim)
{
    const struct ufm *ufm = claim->ufm;
    char prefix[UFM_MAX_PREFIX + 1];

    claim->kind = CLAIM_RESERVATION;
    claim_prefix(claim, prefix);
    ufm_name_reservation(prefix, claim->grant->id, claim->name);
    claim->pkey = tenant_pkey(&ufm->settings->model, claim->grant->tenant);
    claim->tree_limit = claim->grant->placement->tree_count;
}

bool reservation_reclaim(struct ufm_claim *claim, const struct listing *listing)
{
    for (size_t i = 0; i < listing->count; i++) {
        if (!ufm_name_is_of_grant(claim->grant->id, &listing->entries[i]))
            continue;
        reservation_decide(claim);
        snprintf(claim->name, sizeof claim->name, "%s", listing->entries[i].name);
        claim->may_exist = true;
        return true;
    }
    return false;
}

bool reservation_mirrors_hosts(const struct ufm_claim *claim, const struct listing *listing)
{
    size_t first = claim_next_overlap(claim, listing, 0);

    return first < listing->count && listing->entries[first].within_pkey &&
           !ufm_made(claim->ufm, &listing->entries[first]);
}

/* Slurm's spelling, unless that is a dynamic node's name, which UFM cannot know. */
static const char *name_in_ufm(const struct claim_host *host)
{
    size_t length = strcspn(host->name, ".");

    return strncasecmp(host->name, host->fabric_name, length) ? host->fabric_name : host->name;
}

static void plan_create(const struct ufm_claim *claim, struct step *step)
{
    struct buffer hosts = {0};
    char pkey[sizeof "0xffff"];

    step_call(step, ACTION_CREATE, "POST", "create a reservation");
    buffer_printf(&step->path, RESOURCES "?partially_alloc=false");
    for (size_t i = 0; i < claim->host_count; i++)
        if (claim->hosts[i].wanted)
            buffer_printf(&hosts, "%s%s", hosts.length ? "," : "", name_in_ufm(&claim->hosts[i]));
    step->body = json_object_new_object();
    json_put_text(step->body, "app_id", claim->name);
    json_put(step->body, "hosts_names", hosts.failed ? NULL : json_new_text(buffer_text(&hosts)));
    if (claim->tree_limit > 0)
        json_put_int(step->body, "app_resources_limit", claim->tree_limit);
    snprintf(pkey, sizeof pkey, "0x%04x", (uint16_t)(claim->pkey | PKEY_FULL_BIT));
    json_put_text(step->body, "pkey", claim->pkey ? pkey : NULL);
    buffer_free(&hosts);
}

static void plan_delete(enum action action, const char *name, struct step *step)
{
    step_call(step, action, "DELETE", "delete a reservation");
    buffer_printf(&step->path, RESOURCES "/%s", name);
}

static void plan_own_delete(const struct ufm_claim *claim, struct step *step)
{
    if (claim->progress.deleted)
        step_stop(step, ACTION_WAIT,
                  "UFM keeps a reservation that it was asked to delete; it ignores that while "
                  "its reservation_auto_by_pkeys is TRUE");
    else
        plan_delete(ACTION_DELETE, claim->name, step);
}

/* With reservation_force_guid_assignment, a create would delete whatever it overlaps. */
static bool plan_around_others(const struct ufm_claim *claim, const struct listing *listing,
                               struct step *step)
{
    for (size_t i = 0; (i = claim_next_overlap(claim, listing, i)) < listing->count; i++) {
        const struct listed *other = &listing->entries[i];
        const char *host = claim_tally(claim, other).first_present;
        if (!host)
            continue;
        step->subject = other;
        if (claim_may_clear(claim, other))
            plan_delete(ACTION_CLEAR, other->name, step);
        else
            step_stop(step, ACTION_FAIL,
                      "%s is in another reservation in UFM; if that mirrors a PKey "
                      "(reservation_auto_by_pkeys), the site needs ufm_flow pkey or auto",
                      host);
        return true;
    }
    return false;
}

static bool holds_too_much(const struct ufm_claim *claim, const struct listed *entry)
{
    if (claim->adopted)
        return claim_tally(claim, entry).surplus > 0;
    for (size_t i = 0; i < claim->host_count; i++)
        if (claim->hosts[i].held && !claim->hosts[i].wanted)
            return true;
    return false;
}

/* UFM's route for an update is not public, so a smaller reservation replaces the old one. */
void reservation_plan_presence(const struct ufm_claim *claim, enum operation operation,
                               const struct listing *listing, struct step *step)
{
    const struct listed *entry = claim_find_entry(claim, listing);

    step->shows_no_reservations = !entry && claim->progress.created;
    if (entry && entry->empty && operation == OPERATION_INSTALL)
        step_stop(step, ACTION_WAIT, "UFM's reservation has none of the job's hosts");
    else if (entry && !claim->progress.created && holds_too_much(claim, entry))
        plan_own_delete(claim, step);
    else if (!entry && claim->progress.created)
        step_stop(step, ACTION_WAIT,
                  "UFM accepted the reservation but does not list it, as when its "
                  "reservation_auto_by_pkeys is TRUE");
    else if (!entry && !plan_around_others(claim, listing, step))
        plan_create(claim, step);
}

void reservation_plan_absence(const struct ufm_claim *claim, const struct listing *listing,
                              struct step *step)
{
    if (!listing || claim_find_entry(claim, listing))
        plan_own_delete(claim, step);
}
