/* sharp_cmd generate: writes a fabric of a chosen shape. */
#include "model/fabric/generate.h"

#include <stdio.h>
#include <stdlib.h>

#include "cmd/fabric/verbs.h"
#include "model/fabric/switch_kind.h"

#define SHAPE_WORDS "fat-tree, superpod, quasi-fat-tree, dragonfly+ or hypercube"

static const struct cli_option options[] = {
    {"hosts", "N", "hosts n1 to nN (default 32)"},
    {"leaves", "N", "in place of --hosts: full leaves on each rail"},
    {"rails", "N", "adapters of each host (default 1; superpod 8)"},
    {"hosts-per-leaf", "N", "(default 4; 32 above 65,536 adapters)"},
    {"shared-leaves", NULL, "put all of a host's adapters on one leaf"},
    {"switch", "KIND", SWITCH_KIND_WORDS " (default quantum2)"},
    {"planes", "N", "4 for XDR: quantum3 switches of four chips (default 1)"},
    {"levels", "N", "of a fat tree: 2 or 3 (default: the fewest that fit)"},
    {"spines", "N", "of each pod (default: enough for an uplink per adapter)"},
    {"parallel", "N", "cables between two switches that are joined (default 1)"},
    {"leaves-per-pod", "N", "leaves, of all rails, under one set of spines"},
    {"cores", "N", "above each spine (default: as many as leaves below it)"},
    {"dimensions", "N", "of a hypercube (default: the fewest that fit)"},
    {"missing-cables", "N", "leave out N cables between switches"},
    {"missing-ans", "N", "leave out N aggregation nodes"},
    {"missing-planes", "N", "leave out one plane each of N cables"},
    {"seed", "N", "chooses what is missing (default 0)"},
    {0},
};

static bool read_numbers(const struct cli *cli, struct blueprint *blueprint)
{
    const struct {
        const char *option;
        int least;
        uint32_t *value;
    } numbers[] = {
        {"hosts", 1, &blueprint->hosts},
        {"leaves", 1, &blueprint->leaves},
        {"rails", 1, &blueprint->rails},
        {"hosts-per-leaf", 1, &blueprint->hosts_per_leaf},
        {"levels", 2, &blueprint->levels},
        {"spines", 1, &blueprint->spines},
        {"parallel", 1, &blueprint->parallel},
        {"leaves-per-pod", 1, &blueprint->leaves_per_pod},
        {"cores", 1, &blueprint->cores},
        {"dimensions", 1, &blueprint->dimensions},
        {"planes", 1, &blueprint->planes},
        {"missing-planes", 0, &blueprint->missing_planes},
        {"missing-cables", 0, &blueprint->missing_cables},
        {"missing-ans", 0, &blueprint->missing_aggregation_nodes},
    };
    int64_t seed = 0;

    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        int64_t value = 0;
        if (!cli_number(cli, numbers[i].option, numbers[i].least, GENERATE_MAX_ADAPTERS, &value))
            return false;
        *numbers[i].value = (uint32_t)value;
    }
    if (!cli_number(cli, "seed", 0, INT64_MAX, &seed))
        return false;
    blueprint->seed = (uint64_t)seed;
    return true;
}

static void print_text(json_object *result)
{
    fputs(json_get_text(result, "text", ""), stdout);
}

static enum exit_status run(struct cli *cli)
{
    struct blueprint blueprint = {.rails_share_leaves = cli_option(cli, "shared-leaves") != NULL};
    const char *kind_word = cli_option(cli, "switch");
    const struct switch_kind *kind = kind_word ? switch_kind_by_word(kind_word) : NULL;
    struct error error;

    if (!fabric_shape_parse(cli->operands[0], &blueprint.shape))
        return cli_fail(EXIT_USAGE, "the shape must be " SHAPE_WORDS ", not \"%s\"",
                        cli->operands[0]);
    if (kind_word && !kind)
        return cli_fail(EXIT_USAGE, "--switch must be " SWITCH_KIND_WORDS ", not \"%s\"",
                        kind_word);
    if (!read_numbers(cli, &blueprint))
        return EXIT_USAGE;
    blueprint.device_id = kind ? kind->device_id : 0;
    char *text = fabric_generate_text(&blueprint, &error);
    if (!text)
        return cli_fail(EXIT_USAGE, "%s", error.text);
    json_object *result = json_object_new_object();
    json_put_text(result, "shape", fabric_shape_word(blueprint.shape));
    json_put_text(result, "text", text);
    free(text);
    return cli_print(cli, result, print_text);
}

const struct verb generate_verb = {
    .name = "generate",
    .operands = "SHAPE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Write a made-up fabric, as ibnetdiscover would print it",
    .details = "SHAPE is " SHAPE_WORDS ".\nEach rail has leaves of its own, under shared spines.",
    .options = options,
    .run = run,
};
