/* Reports on the core, cut down to what their reader may see. They change nothing. */
#ifndef AM_SERVER_VIEWS_H
#define AM_SERVER_VIEWS_H

#include "am/core/core.h"

/* A user sees the tenants under which Slurm has run jobs of theirs. */
struct viewer {
    const struct core *core;
    bool sees_all;
    struct strlist tenants;
};

/* Fails only when out of memory. Call viewer_free either way. */
int viewer_init(struct viewer *viewer, const struct core *core, uid_t uid, bool sees_all);
void viewer_free(struct viewer *viewer);
bool viewer_sees(const struct viewer *viewer, const char *tenant);

/* Returns an object that the caller owns, or NULL with what is wrong in the request. */
typedef json_object *view_fn(const struct viewer *viewer, json_object *request,
                             struct error *error);

view_fn view_jobs, view_trees, view_history, view_why, view_fabric, view_topology;
view_fn view_tenants, view_reservations; /* views_tenants.c */
json_object *view_status(const struct core *core);

/* For a view's result: an object of one member, which it takes over. */
json_object *view_wrap(const char *key, json_object *value, struct error *error);

#endif
