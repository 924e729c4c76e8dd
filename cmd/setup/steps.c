#include "cmd/setup/steps.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

#include "cmd/setup/files.h"
#include "cmd/setup/host.h"
#include "cmd/setup/text.h"
#include "common/clock.h"
#include "common/wire/client.h"

enum {
    CONTROLLER_TIMEOUT_MS = 180000,
    RELOAD_TIMEOUT_MS = 1000,
    ELECTION_TIMEOUT_MS = 20000,
    PAUSE_US = 100000,
};

static struct step *add(struct step **steps, enum step_kind kind, const char *text, unsigned duties)
{
    struct step *step = text_allocate(sizeof *step);

    *step = (struct step){.kind = kind, .text = text, .duties = duties};
    LL_APPEND(*steps, step);
    return step;
}

static void add_writes(struct step **steps, const struct plan *plan, enum file_kind kind)
{
    const struct change *change;

    LL_FOREACH(plan->changes, change)
    {
        const char *verb = "write";
        if (!change->to)
            verb = "remove";
        if (change->kind == kind)
            add(steps, STEP_WRITE, text_format("%s %s", verb, change->name), 0)->change = change;
    }
}

static void add_systemctl(struct step **steps, const char *verb, const char *unit, unsigned duties)
{
    add(steps, STEP_COMMAND, text_format("systemctl %s %s", verb, unit), duties);
}

/* `duties` are those that are owed to this unit. */
static void add_unit(struct step **steps, const char *name, struct unit_goal goal, unsigned duties)
{
    if (!goal.is_set && !duties)
        return;
    struct unit unit = host_unit(name);
    if (!goal.is_set)
        goal = (struct unit_goal){.is_enabled = unit.is_enabled, .is_active = unit.is_active};
    if (!goal.is_enabled && unit.is_enabled)
        add_systemctl(steps, "disable", name, 0);
    if (goal.is_set && !goal.is_active && !unit.has_ended)
        add_systemctl(steps, "stop", name, duties);
    else if (goal.is_active && unit.has_ended)
        add_systemctl(steps, "start", name, duties);
    else if (goal.is_active && unit.is_active && duties == DUTY_RELOAD_AM)
        add_systemctl(steps, "reload", name, duties);
    else if (goal.is_active && (duties || !unit.is_active))
        add_systemctl(steps, "restart", name, duties);
    if (goal.is_enabled && !unit.is_enabled)
        add_systemctl(steps, "enable", name, 0);
}

static void add_daemon(struct step **steps, const struct plan *plan)
{
    add_writes(steps, plan, FILE_UDEV_RULE);
    if (plan->duties & DUTY_UDEV) {
        add(steps, STEP_COMMAND, "udevadm control --reload", 0);
        add(steps, STEP_COMMAND, "udevadm trigger --settle --subsystem-match=infiniband_mad",
            DUTY_UDEV);
    }
    add_writes(steps, plan, FILE_AM_SETTINGS);
    add_unit(steps, AM_UNIT, plan->am, plan->duties & (DUTY_RELOAD_AM | DUTY_RESTART_AM));
}

static void add_watcher(struct step **steps, const struct plan *plan)
{
    add_writes(steps, plan, FILE_DROP_IN);
    if (plan->duties & DUTY_RELOAD_UNITS)
        add(steps, STEP_COMMAND, "systemctl daemon-reload", DUTY_RELOAD_UNITS);
    add_writes(steps, plan, FILE_SITE_SETTINGS);
    add_unit(steps, WATCH_UNIT, plan->watcher, plan->duties & DUTY_RESTART_WATCHER);
}

/* `sharp_cmd mode` outranks the file, and a daemon on another host has no file here. */
static void add_mode(struct step **steps, const struct plan *plan)
{
    if (plan->mode && !text_equal(host_daemon_says("mode"), plan->mode))
        add(steps, STEP_MODE, text_format("see that sharp_am is in mode %s", plan->mode), 0);
}

static void add_slurm(struct step **steps, const struct plan *plan)
{
    unsigned duties = plan->duties & ~plan->waived;

    add_writes(steps, plan, FILE_PLUGSTACK);
    add_writes(steps, plan, FILE_SLURM_CONF);
    if (duties & DUTY_RESTART_SLURMCTLD)
        add_systemctl(steps, "restart", "slurmctld", DUTY_RESTART_SLURMCTLD);
    if (duties & DUTY_RECONFIGURE)
        add(steps, STEP_COMMAND, "scontrol reconfigure", DUTY_RECONFIGURE);
    if (duties & DUTY_LOAD_PLUGIN && host_unit("slurmd").is_active)
        add_systemctl(steps, "try-restart", "slurmd", DUTY_LOAD_PLUGIN);
}

/* Slurm has the plugin only while the daemon and the watcher are there for it. */
struct step *steps_for(const struct plan *plan)
{
    struct step *steps = NULL;

    if (plan->goes_back) {
        add_slurm(&steps, plan);
        add_watcher(&steps, plan);
        add_daemon(&steps, plan);
        add_mode(&steps, plan);
    } else {
        add_daemon(&steps, plan);
        add_watcher(&steps, plan);
        add_mode(&steps, plan);
        add_slurm(&steps, plan);
    }
    return steps;
}

static int await_controller(const struct cluster *cluster, struct error *error)
{
    int64_t deadline = clock_steady_ms() + CONTROLLER_TIMEOUT_MS;

    while (!host_unit("slurmctld").has_ended && clock_steady_ms() < deadline) {
        if (host_controller_answers(cluster->own_index))
            return 0;
        usleep(PAUSE_US);
    }
    return fail(error, "slurmctld did not come back; its log says why");
}

static int set_mode(const char *mode, struct error *error)
{
    int64_t started = clock_steady_ms();

    /* A reload that is under way will do it, and a daemon on etcd has first to be elected. */
    while (clock_steady_ms() < started + ELECTION_TIMEOUT_MS) {
        const char *present = host_daemon_says("mode");
        if (text_equal(present, mode))
            return 0;
        if (present && clock_steady_ms() > started + RELOAD_TIMEOUT_MS)
            break;
        usleep(PAUSE_US);
    }
    json_object *request = request_new("set");
    json_put_text(request, "setting", "mode");
    json_put_text(request, "value", mode);
    json_object *reply = host_call_daemon(request, error);
    if (!reply)
        return -1;
    json_object_put(reply);
    return 0;
}

/* A full disk must not bar the way back, for which the record already has all the texts. */
static int save_progress(const struct plan *plan, struct record *record, struct error *error)
{
    if (record_save(record, error) < 0 && !plan->goes_back)
        return -1;
    return 0;
}

static int write_change(const struct plan *plan, const struct change *change, struct record *record,
                        struct error *error)
{
    unsigned owed = record->duties;
    const char *now;

    if (file_read(change->path, &now, error) < 0)
        return -1;
    if (!text_equal(now, change->from))
        return fail(error, "something else changed %s while setup ran", change->name);
    if (!plan->goes_back)
        record_change(record, change);
    record->duties |= plan_duties_of(plan, change) & ~plan->waived;
    if (save_progress(plan, record, error) == 0 &&
        file_write(change->path, change->to, 0644, error) == 0)
        return 0;
    /* Nothing is to be restarted for a file that has not changed. */
    record->duties = owed;
    return -1;
}

static int run_command(const struct plan *plan, const struct step *step, struct record *record,
                       struct error *error)
{
    bool may_end_controller = step->duties & DUTY_RECONFIGURE && host_unit("slurmctld").is_active;
    int status = host_command(step->text, NULL, error);

    /* slurmctld exits if it dislikes what it reads anew. The rollback must then start it. */
    if (may_end_controller && await_controller(&plan->cluster, error) < 0) {
        record->duties |= DUTY_RESTART_SLURMCTLD;
        return -1;
    }
    if (status) {
        if (strstr(step->text, "systemctl") && strstr(step->text, PACKAGE_NAME))
            return fail(error, "%s failed (journalctl -u%s says why): %s", step->text,
                        strrchr(step->text, ' '), error->text);
        return fail(error, "%s failed: %s", step->text, error->text);
    }
    if (step->duties & DUTY_RESTART_SLURMCTLD && await_controller(&plan->cluster, error) < 0)
        return -1;
    if (!(record->duties & step->duties))
        return 0;
    record->duties &= ~step->duties;
    return save_progress(plan, record, error);
}

static int take_step(const struct plan *plan, const struct step *step, struct record *record,
                     struct progress *progress, struct error *error)
{
    strlist_add(&progress->done, step->text);
    if (progress->is_verbose) {
        puts(step->text);
        fflush(stdout);
    }
    if (step->kind == STEP_WRITE)
        return write_change(plan, step->change, record, error);
    if (step->kind == STEP_MODE)
        return set_mode(plan->mode, error);
    return run_command(plan, step, record, error);
}

/* A command that fails is no reason to leave the other files as they are. */
static int go_back(const struct plan *plan, struct record *record, struct progress *progress,
                   struct error *error)
{
    int result = 0;

    for (const struct step *step = steps_for(plan); step; step = step->next) {
        struct error cause;
        if (take_step(plan, step, record, progress, &cause) == 0)
            continue;
        if (result == 0)
            result = fail(error, "%s", cause.text);
        if (step->kind == STEP_WRITE)
            break;
    }
    return result;
}

int steps_undo(const struct plan *plan, struct record *record, struct progress *progress,
               struct error *error)
{
    if (go_back(plan, record, progress, error) < 0)
        return -1;
    return record_remove(record, error);
}

static int roll_back(struct record *record, const char *mode, unsigned waived,
                     struct progress *progress, struct error *error)
{
    struct plan plan = {.mode = mode, .waived = waived};
    int result;

    if (progress->is_verbose)
        puts("That failed. Rolling back:");
    if (!record->has_finished) {
        result = record_plan_undo(record, &plan, error);
        if (result == 0)
            result = steps_undo(&plan, record, progress, error);
    } else {
        result = record_plan_rollback(record, &plan, error);
        if (result == 0)
            result = go_back(&plan, record, progress, error);
        if (result == 0) {
            record_finish(record);
            if (record_save(record, error) < 0)
                result = fail(error, "the files are as before, but: %s", error->text);
        }
    }
    plan_free(&plan);
    return result;
}

static bool leaves_steering(const struct plan *plan)
{
    return plan->duties & DUTY_RESTART_SLURMCTLD && !text_equal(plan->stage, "steer");
}

void steps_spare_controller(struct plan *plan, const struct record *record)
{
    bool hands_out_plugin = plan->duties & DUTY_LOAD_PLUGIN && plan->cluster.hands_out_plugstack;

    if (!leaves_steering(plan) || record->duties & DUTY_RESTART_SLURMCTLD || hands_out_plugin)
        return;
    struct unit unit = host_unit("slurmctld");
    if (!unit.has_ended || unit.has_failed || host_controller_answers(plan->cluster.own_index))
        return;
    plan->waived = DUTY_RESTART_SLURMCTLD | DUTY_RECONFIGURE;
    strlist_add(&plan->notes, "slurmctld is stopped, and setup leaves it so. Once you have started "
                              "it, run scontrol reconfigure.");
}

static int check_unit(const char *name, struct unit_goal goal, struct error *error)
{
    if (goal.is_set && !host_unit(name).is_installed)
        return fail(error,
                    "systemd has no unit %s that it can start. Install it, unmask it, or run "
                    "systemctl daemon-reload",
                    name);
    return 0;
}

/* The scheduler plugin may be why slurmctld has failed, and must then be free to go. */
static bool can_restart_controller(const struct plan *plan)
{
    struct unit unit = host_unit("slurmctld");

    if (unit.is_active)
        return true;
    if (!leaves_steering(plan))
        return false;
    /* One that answers now was started by other means. */
    if (unit.has_failed)
        return !host_controller_answers(plan->cluster.own_index);
    return !unit.has_ended;
}

/* A daemon that runs has not read what was edited since. It would exit, and no rollback helps. */
static int check_slurm_conf(const struct plan *plan, unsigned duties, struct error *error)
{
    bool is_read_anew = duties & (DUTY_RESTART_SLURMCTLD | DUTY_RECONFIGURE) ||
                        (duties & DUTY_LOAD_PLUGIN && host_unit("slurmd").is_active);
    bool is_our_fault = leaves_steering(plan) && access(STEER_DIR, F_OK) < 0;

    if (is_read_anew && !is_our_fault)
        return host_check_slurm_conf(error);
    return 0;
}

static int check_slurm(const struct plan *plan, struct error *error)
{
    unsigned duties = plan->duties & ~plan->waived;

    if (check_slurm_conf(plan, duties, error) < 0)
        return -1;
    if (duties & DUTY_RESTART_SLURMCTLD && !can_restart_controller(plan))
        return fail(error, "slurmctld must be restarted, but the unit slurmctld is not running it");
    if (duties & DUTY_RECONFIGURE && !leaves_steering(plan) &&
        !host_controller_answers(plan->cluster.own_index))
        return fail(error, "slurmctld must hand the files out, but it does not answer");
    return 0;
}

int steps_check(const struct plan *plan, const struct record *record, struct error *error)
{
    if (plan->obstacle)
        return fail(error, "%s", plan->obstacle);
    for (const struct change *change = plan->changes; change; change = change->next)
        if (file_check_writable(change->path, error) < 0)
            return -1;
    if (!plan->goes_back && (check_unit(AM_UNIT, plan->am, error) < 0 ||
                             check_unit(WATCH_UNIT, plan->watcher, error) < 0))
        return -1;
    /* An interrupted run may be why slurmctld is down, and then its restart is owed. */
    if (record->duties & DUTY_RESTART_SLURMCTLD)
        return 0;
    return check_slurm(plan, error);
}

static void note_former_state(const char *name, struct unit_goal goal, struct unit_goal *former)
{
    if (!goal.is_set || former->is_set)
        return;
    struct unit unit = host_unit(name);
    *former = (struct unit_goal){
        .is_set = true, .is_enabled = unit.is_enabled, .is_active = !unit.has_ended};
}

int steps_apply(const struct plan *plan, struct record *record, struct progress *progress,
                struct error *error)
{
    const struct step *step = steps_for(plan);
    struct error second;

    if (!step && !record->pending_stage && !plan->obstacle)
        return 0;
    if (steps_check(plan, record, error) < 0)
        return fail(error, "%.950s. Nothing was changed", error->text);
    note_former_state(AM_UNIT, plan->am, &record->am);
    note_former_state(WATCH_UNIT, plan->watcher, &record->watcher);
    /* Only a daemon that stays afterwards has a mode to go back to. */
    const char *mode = NULL;
    if (plan->mode)
        mode = host_daemon_says("mode");
    if (!record->mode && (!record->am.is_set || record->am.is_active))
        record->mode = mode;
    if (plan->mode)
        record->written_mode = plan->mode;
    record->cluster = plan->cluster;
    record->pending_stage = plan->stage;
    if (record_save(record, error) < 0)
        return -1;
    while (step && take_step(plan, step, record, progress, error) == 0)
        step = step->next;
    if (!step) {
        record_finish(record);
        return record_save(record, error);
    }
    if (roll_back(record, mode, plan->waived, progress, &second) < 0)
        return fail(error, "%.450s. The rollback failed too: %.450s", error->text, second.text);
    return fail(error, "%.900s. The run was rolled back", error->text);
}
