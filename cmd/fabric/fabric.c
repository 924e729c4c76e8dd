/* sharp_cmd fabric: a fabric's size, shape, rails, repairs and oddities. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cmd/daemon/daemon_verbs.h"
#include "cmd/fabric/ask.h"
#include "cmd/fabric/inputs.h"
#include "cmd/fabric/verbs.h"
#include "cmd/table.h"
#include "model/fabric/discover.h"

enum {
    EXAMPLES_SHOWN = 5,
    RAIL_SETS_SHOWN = 16,
    REPAIRS_SHOWN = 40,
    PORTS_SHOWN = 8,
};

static const struct cli_option options[] = {
    {"discover", NULL, "read the live fabric from this host"},
    {"refresh", NULL, "have the daemon look at its fabric now, and wait for that"},
    {"ibsim", NULL, "print --topology as a net file for the simulator ibsim instead"},
    WITHOUT_OPTION,
    {0},
};

static void print_counts(json_object *report)
{
    static const char *const keys[] = {"switches", "aggregation_nodes", "links",  "hosts",
                                       "adapters", "unnamed",           "ignored"};
    struct table table;

    table_start(&table, "SWITCHES|AGGREGATION NODES|LINKS|HOSTS|ADAPTERS|UNNAMED|IGNORED");
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        table_cell(&table, "%" PRId64, json_get_int(report, keys[i], 0));
    table_finish(&table);
}

static void print_shape(json_object *report)
{
    json_object *levels = json_get(report, "switches_by_level", json_type_array);
    json_object *kinds = json_get(report, "switches_by_kind", json_type_object);
    const char *separator = "Switches: ";

    printf("\nShape:    %s%s\n", json_get_text(report, "shape", "unknown"),
           json_get_bool(report, "rail_optimised") ? ", rail-optimised" : "");
    if (!kinds || !json_length(levels))
        return;
    for (size_t i = 0; i < json_length(levels); i++)
        printf("%s%d",
               i ? ", " : "Levels:   ", json_object_get_int(json_object_array_get_idx(levels, i)));
    puts(json_length(levels) > 1 ? " switches, from the leaves up" : " on one level");
    for (struct json_object_iterator at = json_object_iter_begin(kinds),
                                     end = json_object_iter_end(kinds);
         !json_object_iter_equal(&at, &end); json_object_iter_next(&at)) {
        printf("%s%d %s", separator, json_object_get_int(json_object_iter_peek_value(&at)),
               json_object_iter_peek_name(&at));
        separator = ", ";
    }
    putchar('\n');
    int64_t with_planes = json_get_int(report, "switches_with_planes", 0);
    int64_t assumed = json_get_int(report, "switches_of_assumed_kind", 0);
    if (with_planes)
        printf("Planes:   %d, counted as one, on %" PRId64 " of the switches\n", FABRIC_PLANES,
               with_planes);
    if (assumed)
        printf("Assumed:  the kind of %" PRId64
               " of them, since the file has no device ids; see default_switch_kind\n",
               assumed);
}

static void print_rest(const char *indent, size_t count, size_t shown)
{
    if (count > shown)
        printf("%sand %zu more; --json lists all\n", indent, count - shown);
}

static void print_rails(json_object *sets)
{
    struct table table;

    if (!json_length(sets))
        return;
    putchar('\n');
    table_start(&table, "HOSTS|RAILS|ADAPTERS");
    for (size_t i = 0; i < json_length(sets) && i < RAIL_SETS_SHOWN; i++) {
        json_object *set = json_object_array_get_idx(sets, i);
        int64_t rails = json_get_int(set, "rails", 0);
        table_cell(&table, "%" PRId64, json_get_int(set, "hosts", 0));
        table_cell(&table, "%" PRId64, rails);
        table_cell(&table, "%s", rails ? json_get_text(set, "adapters", "") : "-");
    }
    table_finish(&table);
    print_rest("", json_length(sets), RAIL_SETS_SHOWN);
}

/* Switches often keep their factory's description, so one that is no plain word gets its GUID. */
static void print_place(json_object *port, const char *name_key, const char *guid_key,
                        const char *port_key)
{
    const char *name = json_get_text(port, name_key, "");
    int64_t number = json_get_int(port, port_key, 0);

    printf("%s", name);
    if (!*name || strchr(name, ' '))
        printf(" (%s)", json_get_text(port, guid_key, ""));
    if (number)
        printf(" port %" PRId64, number);
}

static void print_repair(json_object *repair)
{
    json_object *ports = json_get(repair, "ports", json_type_array);

    printf("  %s\n", json_get_text(repair, "message", ""));
    for (size_t i = 0; i < json_length(ports) && i < PORTS_SHOWN; i++) {
        json_object *port = json_object_array_get_idx(ports, i);
        printf("    ");
        print_place(port, "switch", "guid", "port");
        if (json_get_text(port, "peer", NULL)) {
            printf(" to ");
            print_place(port, "peer", "peer_guid", "peer_port");
        } else if (json_get_text(port, "adapter", NULL)) {
            printf(" to %s %s", json_get_text(port, "host", "adapter"),
                   json_get_text(port, "adapter", ""));
        }
        putchar('\n');
    }
    print_rest("    ", json_length(ports), PORTS_SHOWN);
}

static void print_repairs(json_object *repairs)
{
    size_t count = json_length(repairs);

    if (count)
        printf("\nTo repair, the worst first (%zu):\n", count);
    for (size_t i = 0; i < count && i < REPAIRS_SHOWN; i++)
        print_repair(json_object_array_get_idx(repairs, i));
    print_rest("  ", count, REPAIRS_SHOWN);
}

static void print_oddity(json_object *oddity)
{
    json_object *examples = json_get(oddity, "examples", json_type_array);
    int64_t count = json_get_int(oddity, "count", 0);

    printf("\n%s (%" PRId64 "):\n", json_get_text(oddity, "message", ""), count);
    for (size_t i = 0; i < json_length(examples) && i < EXAMPLES_SHOWN; i++) {
        const char *example = json_as_text(json_object_array_get_idx(examples, i));
        printf("  %s\n", example ? example : "");
    }
    print_rest("  ", (size_t)count, EXAMPLES_SHOWN);
}

static void print_report(json_object *report)
{
    json_object *oddities = json_get(report, "oddities", json_type_array);

    print_counts(report);
    print_shape(report);
    print_drain_summary(report);
    print_rails(json_get(report, "rail_sets", json_type_array));
    print_repairs(json_get(report, "repairs", json_type_array));
    for (size_t i = 0; i < json_length(oddities); i++)
        print_oddity(json_object_array_get_idx(oddities, i));
}

static json_object *answer(const struct fabric *fabric, json_object *request, struct error *error)
{
    json_object *report = fabric_report(fabric);

    (void)request;
    if (!report)
        error_format(error, "out of memory");
    return report;
}

static enum exit_status refresh(struct cli *cli)
{
    if (cli_option(cli, "topology") || cli_option(cli, "set") || cli_option(cli, "discover"))
        return cli_fail(EXIT_USAGE, "--refresh is for the daemon's fabric, and takes no other");
    json_object *report = cli_call(cli, request_new("refresh_fabric"));
    return report ? cli_print(cli, report, print_report) : cli->failure;
}

static enum exit_status print_for_ibsim(struct cli *cli)
{
    struct error error;

    if (cli->json || cli_option(cli, "discover") || !cli->settings.topology_file)
        return cli_fail(EXIT_USAGE, "--ibsim needs --topology, and has no JSON");
    char *text = fabric_file_for_ibsim(cli->settings.topology_file, &error);
    if (!text)
        return cli_fail(EXIT_USAGE, "%s", error.text);
    fputs(text, stdout);
    free(text);
    return EXIT_DONE;
}

/* The daemon tells only of the fabric that it has, so a what-if needs one of its own. */
static enum exit_status report_without(struct cli *cli)
{
    bool discovers = cli_option(cli, "discover") != NULL;
    struct error error;

    if (cli_option(cli, "refresh") || cli_option(cli, "ibsim") ||
        (discovers ? cli_option(cli, "topology") != NULL : !cli->settings.topology_file))
        return cli_fail(EXIT_USAGE, "--without needs either --topology or --discover, and takes "
                                    "neither --refresh nor --ibsim");
    struct fabric *fabric = (discovers ? fabric_discover : fabric_load)(&cli->settings, &error);
    enum exit_status failure = discovers && !fabric ? EXIT_REFUSED : EXIT_USAGE;
    fabric = apply_without(cli, fabric, &error);
    json_object *report = fabric ? answer(fabric, NULL, &error) : NULL;
    fabric_free(fabric);
    return report ? cli_print(cli, report, print_report) : cli_fail(failure, "%s", error.text);
}

static enum exit_status run(struct cli *cli)
{
    json_object *report;

    if (cli_option(cli, "without"))
        return report_without(cli);
    if (cli_option(cli, "refresh"))
        return refresh(cli);
    if (cli_option(cli, "ibsim"))
        return print_for_ibsim(cli);
    enum exit_status status = ask_about_fabric(cli, request_new("fabric"), answer, &report);

    return status == EXIT_DONE ? cli_print(cli, report, print_report) : status;
}

const struct verb fabric_verb = {
    .name = "fabric",
    .summary = "Show a fabric's size, shape and rails, and what is missing or odd in it",
    .details =
        "It reads --topology, or the topology_file that the settings name. Otherwise it asks\n"
        "the daemon.",
    .options = options,
    .takes_settings = true,
    .calls_daemon = true,
    .run = run,
};
