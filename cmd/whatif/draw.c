/* sharp_cmd draw: the trees of a running job, or those that some hosts would get. */
#include <string.h>

#include "cmd/whatif/offline.h"
#include "cmd/whatif/picture.h"
#include "cmd/whatif/whatif.h"
#include "common/buffer.h"
#include "common/hostlist.h"
#include "model/alloc/drawing.h"

/* Takes over the drawing and the title. */
static enum exit_status print_drawing(const struct cli *cli, json_object *drawing,
                                      struct buffer *title, const char *note)
{
    const char *format = cli_option(cli, "format");

    json_put(drawing, "title", title->failed ? NULL : json_new_text(buffer_text(title)));
    json_put_text(drawing, "note", note);
    buffer_free(title);
    return cli_print(cli, drawing,
                     format && !strcmp(format, "dot") ? picture_print_dot : picture_print_svg);
}

static enum exit_status print_job(const struct cli *cli, json_object *drawing)
{
    struct buffer title = {0};

    buffer_printf(&title, "Job %s of %s", json_get_text(drawing, "job", ""),
                  json_get_text(drawing, "tenant", ""));
    return print_drawing(cli, drawing, &title,
                         json_has_text(drawing, "driver", "soft")
                             ? "Numbers are ports."
                             : "Numbers are ports. These are the trees that were booked; the "
                               "switches' own manager lays out the real ones.");
}

static enum exit_status draw_job(struct cli *cli, const char *job)
{
    json_object *request = request_new("drawing");
    enum exit_status status;

    json_put_text(request, "job", job);
    json_put_text(request, "cluster", cli_option(cli, "cluster"));
    json_object *reply = cli_call(cli, request);
    json_object *drawings = json_get(reply, "drawings", json_type_array);
    if (!reply)
        return cli->failure;
    if (json_length(drawings) == 1)
        status = print_job(cli, json_object_get(json_object_array_get_idx(drawings, 0)));
    else if (json_length(drawings))
        status = cli_fail(EXIT_USAGE, "%zu clusters have a job %s; give --cluster",
                          json_length(drawings), job);
    else
        status = cli_fail(EXIT_REFUSED, "job %s holds no trees, or is not yours to see", job);
    json_object_put(reply);
    return status;
}

static enum exit_status draw_request(const struct cli *cli, const struct fabric *fabric,
                                     const struct words *words, const struct strlist *hosts)
{
    struct alloc_request request = {.holder.tenant = "default",
                                    .shape = shape_of_words(words, &cli->settings, fabric),
                                    .hosts = hosts};
    struct holding *holding = NULL;
    struct refusal refusal = {0};
    struct buffer title = {0};
    struct offline offline;
    struct error error;
    enum exit_status status;

    if (offline_open(&offline, fabric, &cli->settings, &error) < 0) {
        status = cli_fail(EXIT_USAGE, "%s", error.text);
    } else if ((holding = policy_try(&offline.policy, &request, &refusal))) {
        buffer_printf(&title, "Trees for %s", cli_option(cli, "hosts"));
        status = print_drawing(cli, drawing_json(fabric, holding_placement(holding)), &title,
                               "Numbers are ports. No other job holds trees.");
    } else {
        status = cli_fail(EXIT_REFUSED, "%s: %s", reason_word(refusal.reason), refusal.message);
    }
    holding_free(holding);
    refusal_free(&refusal);
    offline_close(&offline);
    return status;
}

static enum exit_status draw_hosts(const struct cli *cli, const char *list)
{
    struct strlist hosts = {0};
    struct fabric *fabric = NULL;
    struct words words;
    struct error error;
    enum exit_status status;

    if (words_parse(cli_option(cli, "sharp"), &words, &error) < 0)
        status = cli_fail(EXIT_USAGE, "--sharp: %s", error.text);
    else if (hostlist_expand(list, &hosts, &error) < 0)
        status = cli_fail(EXIT_USAGE, "--hosts: %s", error.text);
    else if (!(fabric = whatif_load_fabric(cli, &cli->settings, &error)))
        status = cli_fail(EXIT_USAGE, "%s", error.text);
    else
        status = draw_request(cli, fabric, &words, &hosts);
    fabric_free(fabric);
    strlist_free(&hosts);
    return status;
}

static enum exit_status run(struct cli *cli)
{
    const char *hosts = cli_option(cli, "hosts"), *format = cli_option(cli, "format");

    if (format && strcmp(format, "svg") && strcmp(format, "dot"))
        return cli_fail(EXIT_USAGE, "--format must be svg or dot, not \"%s\"", format);
    if (!hosts == !cli->operand_count)
        return cli_fail(EXIT_USAGE, "draw needs a JOB or --hosts; see sharp_cmd draw --help");
    if (hosts)
        return draw_hosts(cli, hosts);
    if (cli_option(cli, "sharp") || cli_option(cli, "topology") || cli_option(cli, "set"))
        return cli_fail(EXIT_USAGE,
                        "--sharp, --topology and --set go with --hosts, not with a JOB");
    return draw_job(cli, cli->operands[0]);
}

const struct verb draw_verb = {
    .name = "draw",
    .operands = "[JOB]",
    .max_operands = 1,
    .summary = "Draw a job's trees, as SVG or for Graphviz",
    .details = "The picture goes to standard output. With --hosts and --topology, no daemon is\n"
               "asked: it shows the trees that those hosts would get on the idle fabric.",
    .options =
        (const struct cli_option[]){
            {"format", "FORMAT", "svg (the default) or dot"},
            {"cluster", "NAME", "the job's cluster"},
            {"hosts", "HOSTLIST", "instead of a job"},
            {"sharp", "WORDS", "what those hosts ask for, as sat,rails=2"},
            {0},
        },
    .takes_settings = true,
    .calls_daemon = true,
    .run = run,
};
