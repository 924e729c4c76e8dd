/* What the two flows have in common. */
#include <stdarg.h>

#include "am/driver/ufm/ufm.h"

void step_call(struct step *step, enum action action, const char *method, const char *what)
{
    step->action = action;
    step->method = method;
    step->what = what;
}

void step_stop(struct step *step, enum action action, const char *format, ...)
{
    va_list args;

    step->action = action;
    va_start(args, format);
    vsnprintf(step->why.text, sizeof step->why.text, format, args);
    va_end(args);
}

void step_free(struct step *step)
{
    buffer_free(&step->path);
    json_object_put(step->body);
}

void step_plan(const struct ufm_claim *claim, enum errand errand, const struct listing *listing,
               struct step *step)
{
    bool by_reservation = claim->kind == CLAIM_RESERVATION;

    *step = (struct step){0};
    if (errand == ERRAND_REMOVE)
        (by_reservation ? reservation_plan_absence : pkey_plan_absence)(claim, listing, step);
    else if (by_reservation)
        reservation_plan_presence(claim, errand, listing, step);
    else
        pkey_plan_presence(claim, errand, listing, step);
    if (step->path.failed || (step->action == ACTION_CREATE && !json_is_whole(step->body)))
        step_stop(step, ACTION_FAIL, "out of memory");
}

struct ufm_claim *ufm_claim_of(const struct ufm *ufm, const struct listed *entry)
{
    struct ufm_claim *claim = ufm->claims;

    while (claim && !claim_matches(claim, entry))
        claim = claim->next;
    return claim;
}

bool ufm_is_orphan(const struct ufm *ufm, const struct listed *entry)
{
    const struct ufm_claim *claim = ufm_claim_of(ufm, entry);

    if (claim && claim->grant)
        return false;
    if (ufm_name_is_ours(ufm->prefix, entry))
        return true;
    /* Not every UFM keeps a PKey's name, so one that lands late is also known by its members. */
    return claim && claim->in_doubt &&
           (!entry->pkey || (entry->port_count && !claim_tally(claim, entry).strangers));
}
