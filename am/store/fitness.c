#include "am/store/fitness.h"

#include <string.h>

#include "am/store/etcd_records.h"

static void refuse_other_fabric(const struct candidate *candidate, struct fitness *fitness)
{
    fitness->may_lead = false;
    error_format(&fitness->problem,
                 "the state under etcd_prefix %s is another fabric's, with no switch or adapter of "
                 "this one; correct topology_file, or give each fabric its own etcd_prefix",
                 candidate->settings->etcd_prefix);
}

static int judge_by_grants(const struct candidate *candidate, struct etcd *etcd,
                           struct fitness *fitness, struct error *error)
{
    struct row_list grants = {0};
    struct error job = {""};
    int result = etcd_records_read_grants(candidate->settings, etcd, &grants, error);
    enum likeness likeness = outline_compare_grants(candidate->outline, &grants, &job);
    bool is_takeover = candidate->stored || candidate->has_seen_leader;

    row_list_free(&grants);
    if (likeness == FABRIC_OTHER && !candidate->stored) {
        refuse_other_fabric(candidate, fitness);
    } else if (is_takeover && (likeness == FABRIC_OTHER || likeness == FABRIC_CHANGED)) {
        fitness->may_lead = false;
        error_format(&fitness->problem,
                     "its fabric lacks parts of running jobs' trees, so it does not take over; "
                     "give it the fabric files of the daemon that was active. If those parts are "
                     "really gone, delete %s" FABRIC_KEY " in etcd and restart it",
                     candidate->settings->etcd_prefix);
        if (*job.text)
            error_format(&fitness->problem, "%s (job %.100s)", fitness->problem.text, job.text);
    }
    return result;
}

int fitness_judge(const struct candidate *candidate, struct etcd *etcd, struct fitness *fitness,
                  struct error *error)
{
    *fitness = (struct fitness){.may_lead = true};
    /* The last release stored no outline, and a state that was just moved has none. */
    if (!candidate->stored)
        return judge_by_grants(candidate, etcd, fitness, error);

    json_object *stored = json_parse_object(candidate->stored, strlen(candidate->stored), NULL);
    enum likeness likeness = outline_compare(candidate->outline, stored);
    bool was_active_last = json_has_text(stored, "author", candidate->author);
    json_object_put(stored);

    if (likeness == FABRIC_OTHER) {
        refuse_other_fabric(candidate, fitness);
    } else if (likeness == FABRIC_UNTOLD) {
        fitness->may_lead = false;
        error_format(&fitness->problem,
                     "%s" FABRIC_KEY " in etcd is damaged, or another program's; delete it, or "
                     "choose another etcd_prefix",
                     candidate->settings->etcd_prefix);
    } else if (likeness == FABRIC_CHANGED && !was_active_last) {
        /* The daemon that was active last would have followed that change, had it been running. */
        error_format(&fitness->problem, "its fabric differs from the active daemon's, so it takes "
                                        "over only if no running job would lose a tree");
        if (!candidate->has_leader)
            return judge_by_grants(candidate, etcd, fitness, error);
    }
    return 0;
}
