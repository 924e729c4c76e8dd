/* sharp_cmd jobs and release. */

#include "cmd/daemon/daemon_verbs.h"
#include "cmd/table.h"
#include "common/number.h"

void print_waiting(json_object *job)
{
    struct buffer line = {0};
    int64_t ends = json_get_int(job, "holder_ends", 0);

    buffer_printf(&line, "Job %s is waiting, in place %" PRId64 ": %s: %s",
                  json_get_text(job, "alias", json_get_text(job, "job", "")),
                  json_get_int(job, "place", 0), json_get_text(job, "reason", ""),
                  json_get_text(job, "message", ""));
    if (ends && json_length(json_get(job, "holder_jobs", json_type_array)) > 1)
        buffer_printf(&line, "; enough of its holders are expected to end by %s",
                      format_time(ends));
    else if (ends)
        buffer_printf(&line, "; its holder is expected to end by %s", format_time(ends));
    if (json_get_int(job, "starts", 0))
        buffer_printf(&line, "; Slurm expects to start it at %s",
                      format_time(json_get_int(job, "starts", 0)));
    if (line.data)
        puts(text_make_printable(line.data));
    buffer_free(&line);
}

static void add_waiting_row(struct table *table, json_object *job)
{
    table_cell(table, "%s", json_get_text(job, "alias", json_get_text(job, "job", "")));
    table_cell(table, "%s", json_get_text(job, "cluster", ""));
    table_cell(table, "%s", json_get_text(job, "tenant", ""));
    table_cell(table, "waiting");
    table_cell(table, "-");
    table_cell(table, "0");
    table_cell(table, "%s", format_time(json_get_int(job, "since", 0)));
    table_cell(table, "%s", json_get_text(job, "hosts", "(pending)"));
}

static void print_jobs(json_object *reply)
{
    json_object *jobs = json_get(reply, "jobs", json_type_array);
    int64_t hidden = json_get_int(reply, "other_tenants_jobs", 0);
    struct table table;

    table_start(&table, "JOB|CLUSTER|TENANT|STATUS|TYPE|TREES|SINCE|HOSTS");
    for (size_t i = 0; i < json_length(jobs); i++) {
        json_object *job = json_object_array_get_idx(jobs, i);
        table_cell(&table, "%s", json_get_text(job, "alias", json_get_text(job, "job", "")));
        table_cell(&table, "%s", json_get_text(job, "cluster", ""));
        table_cell(&table, "%s", json_get_text(job, "tenant", ""));
        table_cell(&table, "%s",
                   json_get_bool(job, "observed") ? "observed" : json_get_text(job, "status", ""));
        table_cell(&table, "%s", json_get_text(job, "type", ""));
        table_cell(&table, "%zu", json_length(json_get(job, "trees", json_type_array)));
        table_cell(&table, "%s", format_time(json_get_int(job, "since", 0)));
        table_cell(&table, "%s", json_get_text(job, "hosts", ""));
    }
    json_object *waiting = json_get(reply, "waiting", json_type_array);
    for (size_t i = 0; i < json_length(waiting); i++)
        add_waiting_row(&table, json_object_array_get_idx(waiting, i));
    table_finish(&table);
    for (size_t i = 0; i < json_length(waiting); i++)
        print_waiting(json_object_array_get_idx(waiting, i));
    if (hidden)
        printf("and %" PRId64 " of other tenants\n", hidden);
}

static enum exit_status run_jobs(struct cli *cli)
{
    return call_and_print(cli, request_new("jobs"), print_jobs);
}

const struct verb jobs_verb = {
    .name = "jobs",
    .summary = "List the jobs that hold trees now, and those that wait for them",
    .details = "--json gives every tree. Users see their own tenants' jobs, as far as "
               "Slurm's PrivateData allows.",
    .calls_daemon = true,
    .run = run_jobs,
};

static void print_released(json_object *reply)
{
    printf("Released job %s of cluster %s. If it starts another step, that asks afresh.\n",
           json_get_text(reply, "job", ""), json_get_text(reply, "cluster", ""));
    if (!json_get_bool(reply, "saved"))
        puts("That is not on disk yet; see sharp_am's log.");
}

static enum exit_status release_found(struct cli *cli, json_object *job)
{
    const char *cluster = json_get_text(job, "cluster", ""), *id = json_get_text(job, "job", "");
    json_object *reply = cli_call(
        cli, release_request(cluster, id, json_get_int(job, "stamp", 0), "by sharp_cmd release"));

    if (!reply)
        return cli->failure;
    json_put_text(reply, "job", id);
    json_put_text(reply, "cluster", cluster);
    return cli_print(cli, reply, print_released);
}

static enum exit_status run_release(struct cli *cli)
{
    const char *id = cli->operands[0];
    json_object *request = request_new("held"), *found = NULL;
    size_t matches = 0;

    json_put_text(request, "cluster", cli_option(cli, "cluster"));
    json_object *reply = cli_call(cli, request), *jobs = json_get(reply, "jobs", json_type_array);
    if (!reply)
        return cli->failure;
    for (size_t i = 0; i < json_length(jobs); i++) {
        if (json_has_text(json_object_array_get_idx(jobs, i), "job", id) ||
            json_has_text(json_object_array_get_idx(jobs, i), "alias", id)) {
            found = json_object_array_get_idx(jobs, i);
            matches++;
        }
    }
    enum exit_status status =
        matches == 1 ? release_found(cli, found)
        : matches ? cli_fail(EXIT_USAGE, "%zu clusters have a job %s; give --cluster", matches, id)
                  : cli_fail(EXIT_REFUSED, "job %s holds nothing", id);
    json_object_put(reply);
    return status;
}

const struct verb release_verb = {
    .name = "release",
    .operands = "JOB",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Take a job's trees back",
    .details = "For root and SlurmUser. The job runs on and its key stops working; its next step "
               "asks afresh.",
    .options = (const struct cli_option[]){{"cluster", "NAME", "the job's cluster"}, {0}},
    .calls_daemon = true,
    .run = run_release,
};
