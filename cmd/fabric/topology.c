/* sharp_cmd topology: writes Slurm's topology.conf or topology.yaml. */
#include "model/fabric/topology.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/fabric/ask.h"
#include "cmd/fabric/inputs.h"
#include "cmd/fabric/verbs.h"
#include "common/log.h"
#include "model/fabric/guid_file.h"

static const struct cli_option options[] = {
    {"discover", NULL, "read the live fabric from this host"},
    {"hosts", "HOSTLIST", "only these hosts, spelt as slurm.conf spells them"},
    {"allow-missing", NULL, "put those that the fabric lacks on a switch of their own"},
    {"blocks", NULL, "write the nodes' NVLink domains, for topology/block"},
    {"guids_file", "FILE", "list these port GUIDs, one a line, in place of hosts"},
    {"topology_file", "FILE", "write to FILE, not to standard output"},
    {"format", "FORMAT",
     "conf, or yaml for Slurm 25.05 and later (default: by FILE's name, or conf)"},
    {"ib-dev", "DEV:PORT", "has no effect; for scripts written for NVIDIA's sharp_cmd"},
    {0},
};

static int put_guids(json_object *request, const char *path, struct error *error)
{
    struct guid_file file;
    int result = guid_file_read(&file, path, false, error);

    if (result == 0 && !file.count)
        result = fail(error, "--guids_file \"%s\" lists no GUIDs", path);
    if (result == 0) {
        json_object *guids = json_object_new_array();
        for (size_t i = 0; i < file.count; i++) {
            char text[sizeof "0x0123456789abcdef"];
            snprintf(text, sizeof text, "0x%0*" PRIx64, file.entries[i].digits,
                     file.entries[i].guid);
            json_push(guids, json_new_text(text));
        }
        json_put(request, "guids", guids);
    }
    guid_file_free(&file);
    return result;
}

static void write_blocks_conf(FILE *out, json_object *reply, json_object *blocks)
{
    for (size_t i = 0; i < json_length(blocks); i++) {
        json_object *entry = json_object_array_get_idx(blocks, i);
        fprintf(out, "BlockName=%s Nodes=%s\n", json_get_text(entry, "name", ""),
                json_get_text(entry, "nodes", ""));
    }
    fprintf(out, "BlockSizes=%" PRId64 "\n", json_get_int(reply, "block_size", 0));
}

static void write_blocks_yaml(FILE *out, json_object *reply, json_object *blocks)
{
    fputs("---\n- topology: nvlink\n  cluster_default: true\n  block:\n", out);
    fprintf(out, "    block_sizes:\n      - %" PRId64 "\n    blocks:\n",
            json_get_int(reply, "block_size", 0));
    for (size_t i = 0; i < json_length(blocks); i++) {
        json_object *entry = json_object_array_get_idx(blocks, i);
        fprintf(out, "      - block: %s\n        nodes: %s\n", json_get_text(entry, "name", ""),
                json_object_to_json_string(json_get(entry, "nodes", json_type_string)));
    }
}

static void write_conf(FILE *out, json_object *reply)
{
    json_object *switches = json_get(reply, "switches", json_type_array);
    json_object *blocks = json_get(reply, "blocks", json_type_array);

    if (blocks) {
        write_blocks_conf(out, reply, blocks);
        return;
    }
    for (size_t i = 0; i < json_length(switches); i++) {
        json_object *entry = json_object_array_get_idx(switches, i);
        const char *nodes = json_get_text(entry, "nodes", NULL);
        fprintf(out, "SwitchName=%s %s=%s\n", json_get_text(entry, "name", ""),
                nodes ? "Nodes" : "Switches", nodes ? nodes : json_get_text(entry, "switches", ""));
    }
}

static void print_conf(json_object *reply)
{
    write_conf(stdout, reply);
}

/* Host lists are quoted, since YAML gives brackets and digits meanings of their own. */
static void write_yaml(FILE *out, json_object *reply)
{
    json_object *switches = json_get(reply, "switches", json_type_array);
    json_object *blocks = json_get(reply, "blocks", json_type_array);

    if (blocks) {
        write_blocks_yaml(out, reply, blocks);
        return;
    }
    fputs("---\n- topology: infiniband\n  cluster_default: true\n  tree:\n    switches:\n", out);
    for (size_t i = 0; i < json_length(switches); i++) {
        json_object *entry = json_object_array_get_idx(switches, i);
        json_object *nodes = json_get(entry, "nodes", json_type_string);
        fprintf(out, "      - switch: %s\n        %s: %s\n", json_get_text(entry, "name", ""),
                nodes ? "nodes" : "children",
                json_object_to_json_string(nodes ? nodes
                                                 : json_get(entry, "switches", json_type_string)));
    }
}

static void print_yaml(json_object *reply)
{
    write_yaml(stdout, reply);
}

static bool wants_yaml(const struct cli *cli)
{
    const char *format = cli_option(cli, "format"), *output = cli_option(cli, "topology_file");
    const char *suffix = output ? strrchr(output, '.') : NULL;

    return format ? !strcmp(format, "yaml") : suffix && !strcmp(suffix, ".yaml");
}

/* Looks beside the output; for standard output, beside slurm.conf. */
static void warn_if_overridden(const char *output)
{
    const char *beside = output ? output : getenv("SLURM_CONF");
    char path[PATH_MAX];

    beside = beside && *beside ? beside : "/etc/slurm/slurm.conf";
    const char *slash = strrchr(beside, '/');
    snprintf(path, sizeof path, "%.*stopology.yaml", slash ? (int)(slash + 1 - beside) : 0, beside);
    if (access(path, F_OK) == 0)
        log_warning("%s exists, so Slurm 25.05 and later ignore topology.conf; use --format yaml",
                    path);
}

static int save(const char *path, bool as_yaml, json_object *reply)
{
    FILE *out = fopen(path, "we");

    if (!out)
        return -1;
    (as_yaml ? write_yaml : write_conf)(out, reply);
    bool failed = ferror(out);
    return fclose(out) || failed ? -1 : 0;
}

/* The setting of the same name is the fabric, so the option is easily taken for that. */
static bool holds_a_fabric(const char *path)
{
    struct settings settings = {.topology_file = (char *)path};
    struct stat file;
    struct error error;

    if (!path || stat(path, &file) < 0 || !S_ISREG(file.st_mode))
        return false;
    struct fabric *fabric = fabric_load(&settings, &error);
    bool is_fabric = fabric != NULL;
    fabric_free(fabric);
    return is_fabric;
}

static enum exit_status deliver(struct cli *cli, json_object *reply, const char *output)
{
    const char *missing = json_get_text(reply, "missing", "");
    int64_t unnamed = json_get_int(reply, "unnamed", 0);
    enum exit_status status = EXIT_DONE;
    bool as_yaml = wants_yaml(cli);

    if (*missing)
        log_warning("not in the fabric, so on a switch of their own: %s", missing);
    if (*json_get_text(reply, "without_domain", ""))
        log_warning("in no NVLink domain, so in no block: %s",
                    json_get_text(reply, "without_domain", ""));
    if (unnamed)
        log_warning("adapters that name no host are left out (%" PRId64 "); see host_map_file",
                    unnamed);
    if (as_yaml)
        log_warning("once topology.yaml is beside slurm.conf, Slurm 25.05 and later ignore "
                    "topology.conf and TopologyPlugin; earlier releases ignore topology.yaml");
    else
        warn_if_overridden(output);
    if (output && save(output, as_yaml, reply) < 0)
        status = cli_fail(EXIT_REFUSED, "cannot write %s: %s", output, strerror(errno));
    else if (!output || cli->json)
        return cli_print(cli, reply, as_yaml ? print_yaml : print_conf);
    json_object_put(reply);
    return status;
}

static enum exit_status run(struct cli *cli)
{
    const char *guids = cli_option(cli, "guids_file"), *output = cli_option(cli, "topology_file");
    const char *format = cli_option(cli, "format");
    struct error error;
    json_object *reply;

    if (format && strcmp(format, "conf") && strcmp(format, "yaml"))
        return cli_fail(EXIT_USAGE, "--format must be conf or yaml, not \"%s\"", format);
    if (guids && cli_option(cli, "blocks"))
        return cli_fail(EXIT_USAGE, "--blocks needs hosts, not --guids_file");
    if (is_input_file(cli, output))
        return cli_fail(EXIT_USAGE, "--topology_file names the output, and %s is an input", output);
    if (holds_a_fabric(output))
        return cli_fail(EXIT_USAGE,
                        "--topology_file names the output, and %s is a fabric; give that as "
                        "--topology",
                        output);
    json_object *request = request_new("topology");
    json_put_text(request, "hosts", cli_option(cli, "hosts"));
    json_put_bool(request, "allow_missing", cli_option(cli, "allow-missing") != NULL);
    if (cli_option(cli, "blocks"))
        json_put_bool(request, "blocks", true);
    if (guids && put_guids(request, guids, &error) < 0) {
        json_object_put(request);
        return cli_fail(EXIT_USAGE, "%s", error.text);
    }
    enum exit_status status = ask_about_fabric(cli, request, fabric_topology, &reply);
    return status == EXIT_DONE ? deliver(cli, reply, output) : status;
}

const struct verb topology_verb = {
    .name = "topology",
    .summary = "Write Slurm's topology.conf or .yaml, so that jobs are packed by shared leaves",
    .details =
        "It reads --topology, or the topology_file that the settings name. Otherwise it asks\n"
        "the daemon. The option --topology_file is the output, as in NVIDIA's sharp_cmd.",
    .options = options,
    .takes_settings = true,
    .calls_daemon = true,
    .run = run,
};
