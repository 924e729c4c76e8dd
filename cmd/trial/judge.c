#include "cmd/trial/judge.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/hostlist.h"
#include "common/remedy.h"

/* Two runs of one kind differ by a few percent, so a smaller gain does not count. */
#define PAYING_SPEEDUP 1.05

/* What a run's log shows of the all-reduces of one size. */
enum carrier {
    CARRIER_UNKNOWN,
    CARRIER_SHARP,
    CARRIER_OTHER,
};

struct judgement {
    const struct trial *trial;
    const char *flaws[RUN_ROLES]; /* why a run gives no speed-up; NULL if it may */
    double best, at_largest;
    int64_t best_size, largest_size, pays_from;
    int64_t chosen_from, missed_from; /* the least size that NCCL gives to SHARP, and should have */
    const struct findings *unproven;  /* of a run whose speed-ups its log does not prove */
};

bool cause_is_of_port(const char *cause)
{
    return !strcmp(cause, "unknown_port") || !strcmp(cause, "sm_port");
}

const char *trial_run_flaw(const struct trial_run *run)
{
    const struct sweep *sweep = &run->sweep;

    if (sweep->is_split || sweep->hosts.count == 1)
        return "its ranks did not form one communicator over several nodes: build nccl-tests with "
               "MPI=1, and give the --mpi that this MPI needs (see srun --mpi=list)";
    if (sweep->has_wrong_sums)
        return "its sums were wrong";
    if (*run->failure)
        return run->failure;
    if (!sweep->has_begun || !sweep->ranks)
        return "its log has no output of all_reduce_perf";
    if (sweep->is_other_test)
        return "it is not of all_reduce_perf";
    if (!sweep->has_ended)
        return "it did not finish";
    if (!sweep->row_count)
        return "its log has no table of times that can be read";
    return NULL;
}

static const char *find_flaw(const struct trial *trial, enum role role)
{
    const struct trial_run *run = &trial->runs[role];
    const struct sweep *off = &trial->runs[RUN_OFF].sweep;
    const struct findings *findings = &run->findings;

    if (!run->exists)
        return "there is no such run";
    if (trial_run_flaw(run))
        return trial_run_flaw(run);
    if (role == RUN_OFF) {
        if (findings->set_up && trial->was_read)
            return "it had SHARP, so it is no baseline; give the log without SHARP first";
        if (findings->set_up)
            return "it had SHARP, so it is no baseline";
        return NULL;
    }
    if (findings->outcome == USE_FELL_BACK || findings->refused_count)
        return "it tried SHARP and went without";
    if (findings->outcome == USE_OFF)
        return "it did not try SHARP";
    if (findings->outcome == USE_UNKNOWN && !trial->was_read)
        return "its log does not show that SHARP was set up";
    if (!trial->runs[RUN_OFF].exists || trial_run_flaw(&trial->runs[RUN_OFF]))
        return NULL;
    if (off->ranks != run->sweep.ranks || off->hosts.count != run->sweep.hosts.count)
        return "it has other numbers of GPUs or nodes than the run without SHARP";
    if (strcmp(off->data, run->sweep.data))
        return "it has another type or operation than the run without SHARP";
    return NULL;
}

static int64_t count_collectives(const struct findings *findings, const char *kind)
{
    return json_get_int(json_get(findings->report, "collectives", json_type_object), kind, 0);
}

static enum carrier find_carrier(const struct trial *trial, enum role role, int64_t bytes)
{
    const struct findings *findings = &trial->runs[role].findings;

    for (size_t i = 0; i < findings->size_count; i++) {
        const struct size_choice *choice = &findings->sizes[i];
        if (choice->bytes != (uint64_t)bytes)
            continue;
        if (choice->other)
            return CARRIER_OTHER;
        if (choice->sharp)
            return CARRIER_SHARP;
    }
    /* Before 2.23 NCCL does not say which size a choice was for. */
    if (count_collectives(findings, "other") && !findings->chosen)
        return CARRIER_OTHER;
    /* Choices that were for other sizes say nothing of this one. */
    if (count_collectives(findings, "other") || findings->size_count)
        return CARRIER_UNKNOWN;
    if (findings->chosen)
        return CARRIER_SHARP;
    /* Before 2.20 it logs no choice at all, but our forced run leaves it no other. */
    if (role == RUN_FORCED && !trial->was_read && findings->set_up)
        return CARRIER_SHARP;
    return CARRIER_UNKNOWN;
}

static void put_figure(json_object *object, const char *key, double figure)
{
    char text[400];

    snprintf(text, sizeof text, "%.2f", figure);
    json_put(object, key, json_object_new_double_s(figure, text));
}

/* Adds the run's figures for one size to its entry. Returns its speed-up, or 0 if it has none. */
static double compare(struct judgement *judgement, enum role role, const struct sweep_row *off,
                      json_object *entry)
{
    const struct trial *trial = judgement->trial;
    const struct sweep_row *row = sweep_find_row(&trial->runs[role].sweep, off->bytes);
    double speedup = 0;

    if (judgement->flaws[role] || !row)
        return 0;
    enum carrier carrier = find_carrier(trial, role, off->bytes);
    json_object *figures = json_object_new_object();
    put_figure(figures, "busbw", row->bus_bandwidth);
    if (carrier != CARRIER_UNKNOWN)
        json_put_bool(figures, "sharp", carrier == CARRIER_SHARP);
    /* Most logs that people have kept were made without NCCL_DEBUG. These are marked unproven. */
    if (carrier == CARRIER_SHARP || (carrier == CARRIER_UNKNOWN && trial->was_read)) {
        speedup = off->microseconds / row->microseconds;
        put_figure(figures, "speedup", speedup);
        if (carrier == CARRIER_UNKNOWN)
            judgement->unproven = &trial->runs[role].findings;
    }
    json_put(entry, role_names[role], figures);
    return speedup;
}

static void note_speedup(struct judgement *judgement, int64_t bytes, double speedup)
{
    judgement->largest_size = bytes;
    judgement->at_largest = speedup;
    if (speedup > judgement->best) {
        judgement->best = speedup;
        judgement->best_size = bytes;
    }
    if (speedup < PAYING_SPEEDUP)
        judgement->pays_from = 0;
    else if (!judgement->pays_from)
        judgement->pays_from = bytes;
}

static json_object *judge_size(struct judgement *judgement, const struct sweep_row *off)
{
    json_object *entry = json_object_new_object();
    json_object *baseline = json_object_new_object();

    json_put_int(entry, "bytes", off->bytes);
    put_figure(baseline, "busbw", off->bus_bandwidth);
    json_put(entry, "off", baseline);
    double on = compare(judgement, RUN_ON, off, entry);
    double forced = compare(judgement, RUN_FORCED, off, entry);
    if (on > forced)
        note_speedup(judgement, off->bytes, on);
    else if (forced > 0)
        note_speedup(judgement, off->bytes, forced);

    enum carrier choice = CARRIER_UNKNOWN;
    if (!judgement->flaws[RUN_ON])
        choice = find_carrier(judgement->trial, RUN_ON, off->bytes);
    if (choice == CARRIER_SHARP && !judgement->chosen_from)
        judgement->chosen_from = off->bytes;
    if (choice != CARRIER_SHARP && forced >= PAYING_SPEEDUP && !judgement->missed_from)
        judgement->missed_from = off->bytes;
    return entry;
}

static void put_hosts(json_object *object, const char *key, const struct sweep *sweep)
{
    char *hosts = hostlist_compress((const char *const *)sweep->hosts.items, sweep->hosts.count);

    json_put_text(object, key, hosts);
    free(hosts);
}

static bool has_other_hosts(const struct sweep *sweep, const struct sweep *off)
{
    for (size_t i = 0; i < sweep->hosts.count; i++)
        if (!strlist_contains(&off->hosts, sweep->hosts.items[i]))
            return true;
    return false;
}

static json_object *run_json(const struct judgement *judgement, enum role role)
{
    static const char *const copied[] = {"cause", "message", "advice", "hosts", "line"};
    const struct trial_run *run = &judgement->trial->runs[role];
    json_object *found = json_get(run->findings.report, "causes", json_type_array);
    json_object *entry = json_object_new_object();
    json_object *causes = json_object_new_array();

    json_put_text(entry, "run", role_names[role]);
    json_put_text(entry, "log", run->log);
    json_put_text(entry, "outcome", use_outcome_name(run->findings.outcome));
    json_put_text(entry, "flaw", judgement->flaws[role]);
    json_put_bool(entry, "checked", !run->sweep.is_unchecked);
    if (!judgement->flaws[role] && !judgement->flaws[RUN_OFF] &&
        has_other_hosts(&run->sweep, &judgement->trial->runs[RUN_OFF].sweep))
        put_hosts(entry, "other_hosts", &run->sweep);
    for (size_t i = 0; role != RUN_OFF && judgement->flaws[role] && i < json_length(found); i++) {
        json_object *cause = json_object_new_object();
        for (size_t j = 0; j < COUNT_OF(copied); j++)
            json_put_text(cause, copied[j],
                          json_get_text(json_object_array_get_idx(found, i), copied[j], NULL));
        json_push(causes, cause);
    }
    json_put(entry, "causes", causes);
    return entry;
}

/* An excerpt may give the manager's reason, and not the rank that it was for. */
static void add_unplaced_refusal(json_object *list, const struct findings *findings)
{
    json_object *causes = json_get(findings->report, "causes", json_type_array);

    for (size_t i = 0; i < json_length(causes) && !json_length(list); i++) {
        const char *cause = json_get_text(json_object_array_get_idx(causes, i), "cause", "");
        if (!cause_is_of_port(cause))
            continue;
        json_object *entry = json_object_new_object();
        json_put_text(entry, "cause", cause);
        json_push(list, entry);
    }
}

/* A rank also goes without SHARP if nobody answers it, or if our own library finds no grant. */
static bool is_managers_refusal(const struct findings *findings, const char *cause)
{
    if (cause_is_of_port(cause))
        return true;
    if (!strcmp(cause, "no_manager") || !strcmp(cause, "no_grant"))
        return false;
    return findings->manager == MANAGER_ANSWERED;
}

static void put_refused(json_object *report, const struct trial *trial)
{
    json_object *list = json_object_new_array();
    struct strlist seen = {0};
    char place[PLACE_TEXT_SIZE], command[REMEDY_SIZE];

    for (enum role role = RUN_OFF; role < RUN_ROLES; role++) {
        const struct findings *findings = &trial->runs[role].findings;
        for (size_t i = 0; i < findings->refused_count; i++) {
            const struct refused_adapter *refused = &findings->refused[i];
            snprintf(place, sizeof place, "%s/%s", refused->host, refused->adapter);
            if (!is_managers_refusal(findings, refused->cause) || strlist_contains(&seen, place) ||
                strlist_contains(&trial->sound, place))
                continue;
            (void)strlist_add(&seen, place);
            json_object *entry = json_object_new_object();
            json_put_text(entry, "host", refused->host);
            if (*refused->adapter)
                json_put_text(entry, "adapter", refused->adapter);
            json_put_text(entry, "cause", refused->cause);
            if (*refused->adapter && cause_is_of_port(refused->cause))
                json_put_text(entry, "drain", remedy_drain(place, command));
            json_push(list, entry);
        }
    }
    strlist_free(&seen);
    for (enum role role = RUN_OFF; role < RUN_ROLES; role++)
        add_unplaced_refusal(list, &trial->runs[role].findings);
    json_put(report, "refused", list);
}

static void put_manager(json_object *report, const struct trial *trial)
{
    const char *state = "unknown";
    char command[REMEDY_SIZE];

    for (enum role role = RUN_OFF; role < RUN_ROLES; role++) {
        if (trial->runs[role].findings.manager == MANAGER_ANSWERED)
            state = "answered";
        else if (trial->runs[role].findings.manager == MANAGER_ABSENT)
            state = "absent";
    }
    json_put_text(report, "manager", state);
    if (!strcmp(state, "absent"))
        json_put_text(report, "drain", remedy_drain(PLACE_ALL, command));
}

/* Whether the run "on" left the choice to NCCL. */
static bool was_choice_free(const struct trial *trial)
{
    const struct findings *on = &trial->runs[RUN_ON].findings;

    if (on->is_forced)
        return false;
    /* The second of only two logs may have been forced, unless it would show that. */
    return !trial->was_read || trial->runs[RUN_FORCED].exists || on->logs_variables;
}

static void put_choice(json_object *report, const struct judgement *judgement)
{
    const struct trial *trial = judgement->trial;
    const struct findings *on = &trial->runs[RUN_ON].findings;
    const char *choice = "unknown";

    bool was_free = was_choice_free(trial);
    if (!judgement->flaws[RUN_ON] && on->chosen && was_free)
        choice = "yes";
    else if (!judgement->flaws[RUN_ON] && on->set_up && !on->chosen && !on->is_forced &&
             count_collectives(on, "other"))
        choice = "no";
    if (!strcmp(choice, "yes") && judgement->missed_from)
        choice = "partly";
    json_put_text(report, "nccl_chooses", choice);
    if (judgement->chosen_from && was_free)
        json_put_int(report, "chosen_from", judgement->chosen_from);
    if (!judgement->missed_from || !judgement->pays_from)
        return;
    const char *version =
        json_get_text(trial->runs[RUN_FORCED].findings.report, "nccl_version", "");
    json_put_int(report, "missed_from", judgement->missed_from);
    /* From 2.24 the choice can be forced for one collective alone. */
    if (strverscmp(version, "2.24") >= 0)
        json_put_text(report, "set", "NCCL_ALGO=allreduce:" FORCED_ALGORITHMS);
    else
        json_put_text(report, "set", "NCCL_ALGO=" FORCED_ALGORITHMS);
}

static const char *decide(const struct judgement *judgement, json_object *report)
{
    const struct trial_run *runs = judgement->trial->runs;

    for (enum role role = RUN_OFF; role < RUN_ROLES; role++)
        if (runs[role].sweep.has_wrong_sums)
            return "wrong_results";
    if (json_has_text(report, "manager", "absent"))
        return "no_manager";
    if (json_length(json_get(report, "refused", json_type_array)))
        return "refused";
    if (judgement->pays_from)
        return "pays";
    if (judgement->largest_size)
        return "does_not_pay";
    if (!runs[RUN_ON].exists || trial_run_flaw(&runs[RUN_ON]) || runs[RUN_OFF].findings.set_up)
        return "failed";
    if (runs[RUN_ON].findings.outcome == USE_OFF || runs[RUN_ON].findings.outcome == USE_FELL_BACK)
        return "not_used";
    if (judgement->flaws[RUN_OFF] || judgement->flaws[RUN_ON] || runs[RUN_ON].findings.chosen)
        return "failed";
    return "not_used";
}

static void put_ranks(json_object *report, const struct trial *trial)
{
    for (enum role role = RUN_OFF; role < RUN_ROLES; role++) {
        const struct sweep *sweep = &trial->runs[role].sweep;
        if (sweep->hosts.count < 2 || sweep->is_split)
            continue;
        put_hosts(report, "hosts", sweep);
        json_put_int(report, "ranks", sweep->ranks);
        return;
    }
}

/* They depend on the release of NCCL. */
static const char *proving_variables(const struct findings *findings)
{
    return json_get_text(json_get(findings->report, "set", json_type_object), "nccl",
                         "NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,ENV,NET,TUNING");
}

json_object *trial_judge(const struct trial *trial)
{
    struct judgement judgement = {.trial = trial};
    const struct findings *on = &trial->runs[RUN_ON].findings;
    const struct sweep *off = &trial->runs[RUN_OFF].sweep;
    json_object *report = json_object_new_object();
    json_object *runs = json_object_new_array();
    json_object *sizes = json_object_new_array();

    for (enum role role = RUN_OFF; role < RUN_ROLES; role++) {
        judgement.flaws[role] = find_flaw(trial, role);
        if (trial->runs[role].exists)
            json_push(runs, run_json(&judgement, role));
    }
    put_ranks(report, trial);
    put_manager(report, trial);
    put_refused(report, trial);
    /* After a wrong sum in one run, the speed of another would only mislead. */
    bool is_broken = !strcmp(decide(&judgement, report), "wrong_results");
    for (size_t i = 0; !is_broken && !judgement.flaws[RUN_OFF] && i < off->row_count; i++)
        json_push(sizes, judge_size(&judgement, &off->rows[i]));
    json_put_text(report, "verdict", decide(&judgement, report));
    if (judgement.largest_size) {
        json_put_bool(report, "proven", !judgement.unproven);
        put_figure(report, "best_speedup", judgement.best);
        json_put_int(report, "best_size", judgement.best_size);
        put_figure(report, "largest_speedup", judgement.at_largest);
        json_put_int(report, "largest_size", judgement.largest_size);
    }
    if (judgement.unproven)
        json_put_text(report, "prove_with", proving_variables(judgement.unproven));
    if (on->set_up && !on->refused_count)
        json_put(report, "adapters",
                 json_object_get(json_get(on->report, "adapters", json_type_object)));
    if (judgement.pays_from)
        json_put_int(report, "pays_from", judgement.pays_from);
    put_choice(report, &judgement);
    json_put(report, "sizes", sizes);
    json_put(report, "runs", runs);
    return report;
}
