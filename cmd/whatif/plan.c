/* sharp_cmd plan: requests in, the allocator's answers out. */
#include <errno.h>
#include <string.h>

#include "cmd/table.h"
#include "cmd/whatif/lines.h"
#include "cmd/whatif/planner.h"
#include "cmd/whatif/whatif.h"

/* Fixed widths, since each row is printed before the next is known. */
#define ROW "%-10s %-9s "

static void print_tree(json_object *tree)
{
    printf("%s tree %" PRId64 ", rail %" PRId64 ", group %" PRId64 ": root %s, members %zu, "
           "cables %zu\n",
           json_get_text(tree, "type", ""), json_get_int(tree, "id", 0),
           json_get_int(tree, "rail", 0), json_get_int(tree, "group", 0),
           json_get_text(tree, "root", ""), json_length(json_get(tree, "members", json_type_array)),
           json_length(json_get(tree, "links", json_type_array)));
}

static void print_answer(json_object *answer)
{
    json_object *trees = json_get(answer, "trees", json_type_array);
    const char *reason = json_get_text(answer, "reason", NULL);
    char job[256];

    snprintf(job, sizeof job, "%s", json_get_text(answer, "job", "-"));
    printf(reason || trees ? ROW : "%-10s %s\n", text_make_printable(job),
           json_get_text(answer, "status", ""));
    if (reason)
        printf("%s: %s\n", reason, json_get_text(answer, "message", ""));
    for (size_t i = 0; i < json_length(trees); i++) {
        if (i > 0)
            printf(ROW, "", "");
        print_tree(json_object_array_get_idx(trees, i));
    }
    print_groups(answer, 21);
}

/* Returns whether the line was understood. */
static bool answer_line(struct planner *planner, const struct lines *lines, json_object *answer)
{
    json_object *request = NULL;
    struct error error;

    if (lines->too_long)
        error_format(&error, "longer than %d bytes", LINES_MAX_LENGTH);
    else
        request = json_parse_object(buffer_text(&lines->line), lines->line.length, &error);
    bool understood = request && planner_answer(planner, request, answer, &error) == 0;
    json_object_put(request);
    if (!understood) {
        error_format(&error, "line %u: %s", lines->number, error.text);
        planner_deny(answer, REASON_BAD_REQUEST, text_make_printable(error.text));
    }
    return understood;
}

static enum exit_status answer_all(const struct cli *cli, struct planner *planner,
                                   struct lines *lines)
{
    enum exit_status status = EXIT_DONE;
    struct error error;
    int result;

    if (!cli->json)
        printf(ROW "%s\n", "JOB", "STATUS", "DETAIL");
    while ((result = lines_next(lines, &error)) > 0) {
        if (!lines->too_long && strspn(buffer_text(&lines->line), " \t") == lines->line.length)
            continue;
        json_object *answer = json_object_new_object();
        if (!answer_line(planner, lines, answer))
            status = EXIT_USAGE;
        if (cli_print(cli, answer, print_answer) != EXIT_DONE)
            return EXIT_REFUSED;
        if (fflush(stdout) == EOF)
            return cli_fail(EXIT_REFUSED, "cannot write the answers: %s", strerror(errno));
    }
    return result < 0 ? cli_fail(EXIT_USAGE, "%s", error.text) : status;
}

static enum exit_status plan_on(const struct cli *cli, const struct fabric *fabric, FILE *stream)
{
    struct lines lines = {.stream = stream};
    struct error error;
    struct planner planner = {0};
    enum exit_status status = offline_open(&planner.offline, fabric, &cli->settings, &error) < 0
                                  ? cli_fail(EXIT_USAGE, "%s", error.text)
                                  : answer_all(cli, &planner, &lines);

    lines_free(&lines);
    planner_free(&planner);
    return status;
}

static enum exit_status run(struct cli *cli)
{
    const char *path =
        cli->operand_count && strcmp(cli->operands[0], "-") ? cli->operands[0] : NULL;
    FILE *stream = path ? fopen(path, "re") : stdin;
    struct error error;

    if (!stream)
        return cli_fail(EXIT_USAGE, "%s: %s", path, strerror(errno));
    struct fabric *fabric = whatif_load_fabric(cli, &cli->settings, &error);
    enum exit_status status =
        fabric ? plan_on(cli, fabric, stream) : cli_fail(EXIT_USAGE, "%s", error.text);
    fabric_free(fabric);
    if (path)
        fclose(stream);
    return status;
}

const struct verb plan_verb = {
    .name = "plan",
    .operands = "[REQUESTS]",
    .max_operands = 1,
    .summary = "Run the allocator offline on a list of requests",
    .details =
        "Reads one request a line, from the file or from standard input, and answers each:\n"
        "  {\"op\":\"reserve\",\"job\":\"1\",\"tenant\":\"a\",\"hosts\":\"n[1-4]\",\"rails\":2}\n"
        "  {\"op\":\"release\",\"job\":\"1\"}\n"
        "A reserve may also have \"type\" (sat, llt or any), \"hcas\", \"groups\" (as 4 or "
        "\"4:cyclic\")\n"
        "and \"spare\", and \"guids\" in place of \"hosts\". The exit status is 2 if a line was "
        "not\n"
        "understood.",
    .options = (const struct cli_option[]){WITHOUT_OPTION, {0}},
    .takes_settings = true,
    .run = run,
};
