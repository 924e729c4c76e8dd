#include "cmd/setup/plan.h"

#include <string.h>
#include <utlist.h>

#include "cmd/setup/edits.h"
#include "cmd/setup/files.h"
#include "cmd/setup/host.h"
#include "cmd/setup/text.h"

#define NODES "the compute and login nodes"

bool daemon_needs_restart(const char *from, const char *to)
{
    static const char *const read_at_start[] = {"slurm_user", "munge_socket", "topology_file"};

    for (size_t i = 0; i < COUNT_OF(read_at_start); i++)
        if (!text_equal(setting_in(from, read_at_start[i]), setting_in(to, read_at_start[i])))
            return true;
    return false;
}

unsigned plan_duties_of(const struct plan *plan, const struct change *change)
{
    switch (change->kind) {
    case FILE_UDEV_RULE:
        return DUTY_UDEV;
    case FILE_AM_SETTINGS:
        if (daemon_needs_restart(change->from, change->to))
            return DUTY_RESTART_AM;
        return DUTY_RELOAD_AM;
    case FILE_DROP_IN:
        return DUTY_RELOAD_UNITS | DUTY_RESTART_WATCHER;
    case FILE_SITE_SETTINGS:
        return DUTY_RESTART_WATCHER;
    case FILE_PLUGSTACK:
        if (plan->cluster.hands_out_plugstack)
            return DUTY_LOAD_PLUGIN | DUTY_RECONFIGURE;
        return DUTY_LOAD_PLUGIN;
    default:
        if (plan->cluster.is_configless)
            return DUTY_RESTART_SLURMCTLD | DUTY_RECONFIGURE;
        return DUTY_RESTART_SLURMCTLD;
    }
}

void plan_change(struct plan *plan, enum file_kind kind, const char *name, const char *from,
                 const char *to)
{
    if (text_equal(from, to))
        return;
    struct change *change = text_allocate(sizeof *change);
    *change = (struct change){
        .kind = kind, .name = name, .path = path_resolve(name), .from = from, .to = to};
    LL_APPEND(plan->changes, change);
    plan->duties |= plan_duties_of(plan, change);
}

static void add_task(json_object *tasks, const char *key, const char *what, const char *hosts)
{
    json_object *task = json_object_new_object();

    json_put_text(task, key, what);
    json_put_text(task, "hosts", hosts);
    json_push(tasks, task);
}

static bool nodes_need(const struct plan *plan, const struct change *change)
{
    const struct cluster *cluster = &plan->cluster;

    if (change->kind == FILE_PLUGSTACK)
        return !cluster->hands_out_plugstack;
    if (!cluster->is_configless)
        return true;
    /* Configless Slurm hands out an included file only if it lies beside slurm.conf. */
    return change->kind == FILE_SLURM_CONF &&
           strcmp(path_directory(change->name), path_directory(cluster->slurm_conf));
}

static void add_copy(json_object *tasks, const struct plan *plan, const struct change *change)
{
    const char *verb = "copy";

    if (!change->to)
        verb = "remove";
    if (nodes_need(plan, change))
        add_task(tasks, verb, change->name, NODES);
    if (*plan->cluster.other_controllers)
        add_task(tasks, verb, change->name, plan->cluster.other_controllers);
}

/* Where a link has been moved on, the last is the file in use. */
static const struct change *find_change(const struct change *change, enum file_kind kind)
{
    const struct change *last = NULL;

    for (; change; change = change->next)
        if (change->kind == kind)
            last = change;
    return last;
}

/* Each controller has a watcher. */
static const char *command_for_watcher(const struct change *settings)
{
    if (!settings->from)
        return "sharp_cmd setup --apply";
    if (!settings->to)
        return "sharp_cmd setup --undo";
    return "systemctl try-restart " WATCH_UNIT;
}

json_object *plan_elsewhere(const struct plan *plan)
{
    const char *others = plan->cluster.other_controllers;
    json_object *tasks = json_object_new_array();
    unsigned duties = plan->duties;
    const struct change *settings = NULL;

    for (enum file_kind kind = FILE_SITE_SETTINGS; kind < FILE_KIND_COUNT; kind++) {
        const struct change *change = find_change(plan->changes, kind);
        if (!change)
            change = find_change(plan->resumed, kind);
        if (!change)
            continue;
        add_copy(tasks, plan, change);
        if (kind == FILE_SITE_SETTINGS)
            settings = change;
        duties |= plan_duties_of(plan, change);
    }
    /* Since 23.11, a slurmd that is reconfigured starts afresh. */
    bool is_automatic = plan->cluster.hands_out_plugstack && plan->cluster.release >= 2311;
    if (duties & DUTY_LOAD_PLUGIN && !is_automatic)
        add_task(tasks, "run", "systemctl restart slurmd", "the compute nodes");
    if (*others && settings)
        add_task(tasks, "run", command_for_watcher(settings), others);
    if (*others && duties & DUTY_RESTART_SLURMCTLD)
        add_task(tasks, "run", "systemctl restart slurmctld", others);
    if (duties & DUTY_RESTART_SLURMCTLD && !plan->cluster.is_configless)
        add_task(tasks, "run", "scontrol reconfigure", "this host, once the nodes have the file");
    return tasks;
}

void plan_free(struct plan *plan)
{
    strlist_free(&plan->notes);
}
