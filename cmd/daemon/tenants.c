/* sharp_cmd tenants. */
#include "cmd/daemon/daemon_verbs.h"
#include "cmd/table.h"
#include "common/number.h"

static void limit_cell(struct table *table, int64_t limit)
{
    if (limit)
        table_cell(table, "%" PRId64, limit);
    else
        table_cell(table, "none");
}

static void print_tenants(json_object *reply)
{
    json_object *tenants = json_get(reply, "tenants", json_type_array);
    struct table table;

    table_start(&table, "TENANT|JOBS|MAX_JOBS|TREES|MAX_TREES");
    for (size_t i = 0; i < json_length(tenants); i++) {
        json_object *tenant = json_object_array_get_idx(tenants, i);
        table_cell(&table, "%s", json_get_text(tenant, "tenant", ""));
        table_cell(&table, "%" PRId64, json_get_int(tenant, "jobs", 0));
        limit_cell(&table, json_get_int(tenant, "max_jobs", 0));
        table_cell(&table, "%" PRId64, json_get_int(tenant, "trees", 0));
        limit_cell(&table, json_get_int(tenant, "max_trees", 0));
    }
    table_cell(&table, "(others)");
    table_cell(&table, "-");
    limit_cell(&table, json_get_int(reply, "default_max_jobs", 0));
    table_cell(&table, "-");
    limit_cell(&table, json_get_int(reply, "default_max_trees", 0));
    table_finish(&table);
}

static const struct {
    const char *option, *setting;
} limits[] = {
    {"max-jobs", "tenant_max_jobs"},
    {"max-trees", "app_resources_default_limit"},
};

static enum exit_status run_tenants(struct cli *cli)
{
    const char *tenant = cli->operand_count ? cli->operands[0] : NULL;
    char keys[COUNT_OF(limits)][320];
    size_t changes = 0;
    struct error error;

    /* Checked first, so that a bad second value does not leave the first one changed. */
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        const char *value = cli_option(cli, limits[i].option);
        snprintf(keys[i], sizeof keys[i], "%s%s%s", limits[i].setting, tenant ? "." : "",
                 tenant ? tenant : "");
        if (value && setting_set(&settings_table, &cli->settings, keys[i], value, &error))
            return cli_fail(EXIT_USAGE, "--%s: %s", limits[i].option, error.text);
        changes += value != NULL;
    }
    if (tenant && !changes)
        return cli_fail(EXIT_USAGE, "say what to change for %s; see sharp_cmd tenants --help",
                        tenant);
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        const char *value = cli_option(cli, limits[i].option);
        if (value && !change_setting(cli, keys[i], value))
            return cli->failure;
    }
    return call_and_print(cli, request_new("tenants"), print_tenants);
}

const struct verb tenants_verb = {
    .name = "tenants",
    .operands = "[TENANT]",
    .max_operands = 1,
    .summary = "Show each tenant's use against its limits, or change them",
    .details = "A change is for TENANT, or else for all that have no limit of their own. It takes\n"
               "effect at once, outlasts a restart, and ends no grant.",
    .options =
        (const struct cli_option[]){
            {"max-jobs", "N", "jobs that may hold a grant at once; 0 is no limit"},
            {"max-trees", "N", "trees that may be held at once; 0 is no limit"},
            {0},
        },
    .calls_daemon = true,
    .run = run_tenants,
};
