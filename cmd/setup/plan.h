/* What a run of setup is to bring about: for a stage, for --undo, or for a rollback. */
#ifndef CMD_SETUP_PLAN_H
#define CMD_SETUP_PLAN_H

#include "common/json.h"

/* In the order in which they are written. Each works without those that follow it. */
enum file_kind {
    FILE_UDEV_RULE,
    FILE_AM_SETTINGS,
    FILE_DROP_IN,
    FILE_SITE_SETTINGS,
    FILE_PLUGSTACK,
    FILE_SLURM_CONF,
    FILE_KIND_COUNT
};

/* What must be done before a changed file takes effect. These bits are stored in the record. */
enum duty {
    DUTY_UDEV = 1 << 0,
    DUTY_RELOAD_AM = 1 << 1,
    DUTY_RESTART_AM = 1 << 2,
    DUTY_RELOAD_UNITS = 1 << 3,
    DUTY_RESTART_WATCHER = 1 << 4,
    DUTY_LOAD_PLUGIN = 1 << 5,
    DUTY_RESTART_SLURMCTLD = 1 << 6,
    DUTY_RECONFIGURE = 1 << 7,
};

struct change {
    enum file_kind kind;
    const char *name;      /* as the site knows it */
    const char *path;      /* with links resolved */
    const char *from, *to; /* NULL: absent */
    struct change *next;
};

struct unit_goal {
    bool is_set; /* otherwise the unit is left as it is */
    bool is_enabled, is_active;
};

/* What the steps need to know of Slurm. The record has it too, so --undo reads no slurm.conf. */
struct cluster {
    const char *slurm_conf;
    int64_t release, own_index;
    bool is_configless;
    bool hands_out_plugstack;
    const char *other_controllers; /* "" for none */
};

struct plan {
    const char *stage;
    bool goes_back; /* the last kind of file comes first */
    struct cluster cluster;
    struct change *changes;
    struct change *resumed; /* that an interrupted run has made, and told nobody of */
    unsigned duties;
    unsigned waived; /* those of the duties that are not for this host */
    struct unit_goal am, watcher;
    const char *mode;     /* that the daemon must be in afterwards; NULL for any */
    const char *fabric;   /* a sentence on its source, or NULL */
    const char *obstacle; /* why the plan cannot be applied, or NULL */
    struct strlist notes;
};

/* Adds the change and its duties, unless the texts are the same. Set the cluster first. */
void plan_change(struct plan *plan, enum file_kind kind, const char *name, const char *from,
                 const char *to);
/* Whether sharp_am must be restarted to go from the one text of its settings to the other. */
bool daemon_needs_restart(const char *from, const char *to);
unsigned plan_duties_of(const struct plan *plan, const struct change *change);
/* What is left to do on other hosts, in order. Each has `hosts`, and `copy`, `remove` or `run`. */
json_object *plan_elsewhere(const struct plan *plan);
void plan_free(struct plan *plan);

#endif
