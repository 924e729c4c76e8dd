/* Reports on the core, cut down to what their reader may see. They change nothing. */
#ifndef AM_REPORT_VIEWS_H
#define AM_REPORT_VIEWS_H

#include "am/core/core.h"

/* What reports need beyond the core. */
struct reporter {
    struct core *core;
    int64_t start_time; /* when the counters started from 0, in seconds since 1970 */
    /* Adds what the daemon's other parts say of themselves to a status. May be NULL. */
    void (*add_status)(const struct reporter *self, json_object *status, bool for_trusted);
};

/* The caller owns these; without memory they are NULL or spoilt. */
json_object *report_status(const struct reporter *reporter, bool for_trusted);
/* docs/monitoring.md describes its members. */
json_object *report_telemetry(const struct reporter *reporter);
/* An array with a row for each tenant, and another for its observed jobs, by name. */
json_object *usage_json(const struct core *core);

/* An array of the names in the settings that Slurm is known not to have. */
json_object *unknown_names_json(const struct core *core);

/*
 * A user sees their own jobs, and the others of their tenants unless Slurm's PrivateData hides
 * them. The lists and the name are empty for one who sees all.
 */
struct viewer {
    const struct core *core;
    bool sees_all;
    int64_t uid;
    const char *user;           /* the core's, until it changes; NULL if they have no job */
    struct strlist tenants;     /* under which a job of theirs has asked */
    struct strlist memberships; /* the same, as CLUSTER/TENANT */
    struct strlist
        granted_memberships; /* under which one was granted: only these show their past */
    unsigned hidden;         /* enum private_data, of all the clusters together */
    unsigned hidden_of_past; /* the same of those in the history, which may be gone */
};

/* Fails only when out of memory. Call viewer_free either way. */
int viewer_init(struct viewer *viewer, const struct core *core, uid_t uid, bool sees_all);
void viewer_free(struct viewer *viewer);
/* Whether the viewer may know of the tenant and its limits. */
bool viewer_sees(const struct viewer *viewer, const char *tenant);
/* The same of one cluster's tenant. */
bool viewer_sees_in(const struct viewer *viewer, const char *cluster, const char *tenant);
/* Whether the viewer may know what the tenant's jobs have used, all together. */
bool viewer_sees_usage(const struct viewer *viewer, const char *cluster, const char *tenant);
/* Whether PrivateData hides any of these (enum private_data) of the tenant from the viewer. */
bool viewer_is_denied(const struct viewer *viewer, const char *tenant, unsigned data);

/* Returns an object that the caller owns, or NULL with what is wrong in the request. */
typedef json_object *view_fn(const struct viewer *viewer, json_object *request,
                             struct error *error);

view_fn view_jobs, view_trees, view_history, view_fabric, view_topology;
view_fn view_tenants, view_reservations;
/* Sets of "nodes" hosts that are worth asking "why" about, best first. */
view_fn view_offers;
/* Tree-hours by tenant, running jobs included. */
view_fn view_usage;
/* Every switch, with its place in the fabric and how much of it is taken. */
view_fn view_switches;
/* The trees of the request's "job", as drawing_json gives them. */
view_fn view_drawing;

/* The question "would these hosts get trees now?". Its search takes a while, so it is no view. */
struct why {
    /* Called once, perhaps at once, with a reply that it takes over, or else with the error. */
    void (*done)(struct why *why, json_object *reply, const struct error *error);
    struct viewer viewer; /* set by the caller, and taken over by why_start */
    struct dry_run dry_run;
};

void why_start(struct why *why, json_object *request);
/* Safe at any time, also for a zeroed one. `done` will not be called. */
void why_cancel(struct why *why);

/* For a view's result: an object of one member, which it takes over. */
json_object *view_wrap(const char *key, json_object *value, struct error *error);

#endif
