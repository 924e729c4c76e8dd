/* sharp_cmd tenants. */
#include "cmd/daemon/daemon_verbs.h"
#include "cmd/table.h"
#include "common/number.h"

#define COLUMNS "TENANT|JOBS|MAX_JOBS|TREES|MAX_TREES|ENTITLED"

static void limit_cell(struct table *table, int64_t limit)
{
    if (limit)
        table_cell(table, "%" PRId64, limit);
    else
        table_cell(table, "none");
}

static void count_cell(struct table *table, int64_t count)
{
    if (count < 0)
        table_cell(table, "private");
    else
        table_cell(table, "%" PRId64, count);
}

static void print_tenants(json_object *reply)
{
    json_object *tenants = json_get(reply, "tenants", json_type_array);
    bool by_pkey = json_has_text(reply, "tenant_source", "pkey");
    struct table table;

    bool has_tree = false;
    for (size_t i = 0; i < json_length(tenants); i++)
        has_tree |= json_get_text(json_object_array_get_idx(tenants, i), "parent", NULL) != NULL;
    table_start(&table, by_pkey    ? COLUMNS "|PORTS|PARTITION"
                        : has_tree ? COLUMNS "|SLURM_MAX_JOBS|PARENT"
                                   : COLUMNS);
    for (size_t i = 0; i < json_length(tenants); i++) {
        json_object *tenant = json_object_array_get_idx(tenants, i);
        const char *cluster = json_get_text(tenant, "cluster", NULL);
        if (cluster)
            table_cell(&table, "%s/%s", cluster, json_get_text(tenant, "tenant", ""));
        else
            table_cell(&table, "%s", json_get_text(tenant, "tenant", ""));
        count_cell(&table, json_get_int(tenant, "jobs", -1));
        limit_cell(&table, json_get_int(tenant, "max_jobs", 0));
        count_cell(&table, json_get_int(tenant, "trees", -1));
        limit_cell(&table, json_get_int(tenant, "max_trees", 0));
        table_cell(&table, "%s", json_get_bool(tenant, "entitled") ? "yes" : "no");
        if (by_pkey) {
            const char *name = json_get_text(tenant, "partition", "");
            table_cell(&table, "%" PRId64, json_get_int(tenant, "ports", 0));
            table_cell(&table, "%s", *name ? name : "-");
        } else if (has_tree) {
            json_object *limit = json_get(tenant, "slurm_max_jobs", json_type_int);
            table_cell(&table, "%s", limit ? json_object_get_string(limit) : "none");
            table_cell(&table, "%s", json_get_text(tenant, "parent", "-"));
        }
    }
    table_cell(&table, "(others)");
    table_cell(&table, "-");
    limit_cell(&table, json_get_int(reply, "default_max_jobs", 0));
    table_cell(&table, "-");
    limit_cell(&table, json_get_int(reply, "default_max_trees", 0));
    table_cell(&table, "%s", json_get_bool(reply, "default_entitled") ? "yes" : "no");
    if (by_pkey || has_tree) {
        table_cell(&table, "-");
        table_cell(&table, "-");
    }
    table_finish(&table);
}

static const struct {
    const char *option, *member, *setting;
} limits[] = {
    {"max-jobs", "max_jobs", "tenant_max_jobs"},
    {"max-trees", "max_trees", "app_resources_default_limit"},
};

static int read_changes(struct cli *cli, json_object *changes, struct error *error)
{
    const char *entitled = cli_option(cli, "entitled");
    int64_t number;
    bool truth;

    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        const char *value = cli_option(cli, limits[i].option);
        if (value && setting_set(&settings_table, &cli->settings, limits[i].setting, value, error))
            return fail(error, "--%s: %s", limits[i].option, error->text);
        if (value && number_parse(value, -1, INT64_MAX, &number))
            json_put_int(changes, limits[i].member, number);
    }
    if (entitled && !boolean_parse(entitled, &truth))
        return fail(error, "--entitled must be yes or no, not \"%.60s\"", entitled);
    if (entitled)
        json_put_bool(changes, "entitled", truth);
    return 0;
}

static enum exit_status change(struct cli *cli, const char *tenant)
{
    json_object *changes = json_object_new_object(), *request, *reply;
    struct error error;

    if (read_changes(cli, changes, &error) < 0) {
        json_object_put(changes);
        return cli_fail(EXIT_USAGE, "%s", error.text);
    }
    request = request_new("set_tenant");
    json_put_text(request, "tenant", tenant);
    json_put(request, "changes", changes);
    if (!(reply = cli_call(cli, request)))
        return cli->failure;
    json_object_put(reply);
    return EXIT_DONE;
}

static enum exit_status run_tenants(struct cli *cli)
{
    const char *tenant = cli->operand_count ? cli->operands[0] : NULL;
    bool changes =
        cli_option(cli, "max-jobs") || cli_option(cli, "max-trees") || cli_option(cli, "entitled");
    enum exit_status status = changes ? change(cli, tenant) : EXIT_DONE;

    if (tenant && !changes)
        return cli_fail(EXIT_USAGE, "say what to change for %s; see sharp_cmd tenants --help",
                        tenant);
    if (changes && !status)
        warn_of_unknown_names(cli);
    return status ? status : call_and_print(cli, request_new("tenants"), print_tenants);
}

const struct verb tenants_verb = {
    .name = "tenants",
    .operands = "[TENANT]",
    .max_operands = 1,
    .summary = "Show each tenant's use against its limits, or change them",
    .details =
        "A change is for TENANT, or else for all that have no value of their own. It takes\n"
        "effect at once, outlasts a restart, and ends no grant. A value for an account covers\n"
        "the accounts below it. A PKey is written as 0x5a.",
    .options =
        (const struct cli_option[]){
            {"max-jobs", "N", "jobs that may hold a grant at once; 0 is no limit"},
            {"max-trees", "N", "trees that may be held at once; 0 is no limit"},
            {"entitled", "yes|no", "whether SHARP may be used at all"},
            {0},
        },
    .calls_daemon = true,
    .run = run_tenants,
};
