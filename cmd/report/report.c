/* sharp_cmd report: what SHARP was worth in a period, as text, JSON, CSV or a page. */
#include <time.h>

#include "cmd/page.h"
#include "cmd/report/digest.h"
#include "cmd/report/print.h"
#include "cmd/report/sentences.h"
#include "cmd/verbs.h"
#include "common/buffer.h"
#include "common/wire/protocol.h"

/* The options that narrow a report, which the request has under the same names. */
static const char *const filters[] = {"cluster", "tenant", "user"};

static enum exit_status ask_daemon(struct cli *cli, json_object **reply)
{
    int64_t since = -1, until = -1;

    if (!cli_time(cli, "since", &since) || !cli_time(cli, "until", &until))
        return EXIT_USAGE;
    if (until >= 0 && since >= until)
        return cli_fail(EXIT_USAGE, "--until must be later than --since: a date alone is the "
                                    "start of that day");
    if (since > time(NULL))
        return cli_fail(EXIT_USAGE, "--since is in the future");
    json_object *request = request_new("report");
    if (since >= 0)
        json_put_int(request, "since", since);
    if (until >= 0)
        json_put_int(request, "until", until);
    for (size_t i = 0; i < COUNT_OF(filters); i++)
        json_put_text(request, filters[i], cli_option(cli, filters[i]));
    *reply = cli_call(cli, request);
    if (!*reply)
        return cli->failure;
    return EXIT_DONE;
}

static void put_local_time(struct buffer *out, int64_t seconds)
{
    time_t time = (time_t)seconds;
    struct tm local;
    char text[64];

    if (localtime_r(&time, &local) && strftime(text, sizeof text, "%Y-%m-%d %H:%M:%S %Z", &local))
        buffer_printf(out, "%s", text);
}

static json_object *new_title(const struct cli *cli, json_object *report)
{
    struct buffer title = {0};
    json_object *text = NULL;

    buffer_printf(&title, "SHARP from ");
    put_local_time(&title, json_get_int(report, "since", 0));
    buffer_printf(&title, " until ");
    put_local_time(&title, json_get_int(report, "until", 0));
    for (size_t i = 0; i < COUNT_OF(filters); i++)
        if (cli_option(cli, filters[i]))
            buffer_printf(&title, ", only %s %s", filters[i], cli_option(cli, filters[i]));
    if (!title.failed)
        text = json_new_text(title.data);
    buffer_free(&title);
    return text;
}

/* The plots show this host's time, as the title does, wherever the page is read. */
static void label_points(json_object *series)
{
    for (size_t i = 0; i < json_length(series); i++) {
        json_object *point = json_object_array_get_idx(series, i);
        struct buffer label = {0};

        put_local_time(&label, json_get_int(point, "time", 0));
        json_put_text(point, "label", buffer_text(&label));
        buffer_free(&label);
    }
}

static int write_page(const char *path, json_object *report, struct error *error)
{
    static const struct page page = {.title = "SHARP report",
                                     .style = &page_period_css,
                                     .body = &page_period_html,
                                     .scripts = {&page_period_js}};
    json_object *copy = NULL;

    if (!json_is_whole(report) || json_object_deep_copy(report, &copy, NULL) < 0)
        return fail_memory(error);
    json_object_object_del(copy, "refusals");
    label_points(json_get(copy, "series", json_type_array));
    int result = page_write(path, &page, copy, error);
    json_object_put(copy);
    return result;
}

static enum exit_status run_report(struct cli *cli)
{
    const char *path = cli_option(cli, "html");
    void (*print)(json_object * report) = period_print_text;
    json_object *report = NULL;
    struct error error;
    int written = 0;

    if (cli_option(cli, "csv") && cli->json)
        return cli_fail(EXIT_USAGE, "give --csv or --json, not both");
    if (cli_option(cli, "csv"))
        print = period_print_csv;
    if (path && !*path)
        return cli_fail(EXIT_USAGE, "--html needs the name of a file");
    enum exit_status status = ask_daemon(cli, &report);
    if (status != EXIT_DONE)
        return status;
    digest_reply(report);
    /* This is by far the longest list, and the text shows only its sums. */
    if (!cli->json && print == period_print_text)
        json_object_object_del(report, "refusals");
    json_put(report, "title", new_title(cli, report));
    json_put(report, "summary", sentences_of(report));
    if (path)
        written = write_page(path, report, &error);
    /* The sums are printed even if the page cannot be written. */
    status = cli_print(cli, report, print);
    if (written < 0)
        return cli_fail(EXIT_REFUSED, "%s", error.text);
    return status;
}

static const struct verb report_verb = {
    .name = "report",
    .summary = "Sum up a period: who used SHARP, who was refused, and what it gained",
    .details = "Without --since and --until it covers all that is kept, running jobs included. A\n"
               "period that reaches past that says so. Users see their own tenants only.",
    .options =
        (const struct cli_option[]){
            {"since", "TIME", "from this time on, as 2026-12-01 or 2026-12-01T08:00"},
            {"until", "TIME", "before this time"},
            {"cluster", "NAME", "only this cluster"},
            {"tenant", "NAME", "only this tenant, and the accounts below it"},
            {"user", "NAME", "only this user"},
            {"html", "FILE", "also write one page with plots, which needs no network"},
            {"csv", NULL, "print CSV"},
            {0},
        },
    .calls_daemon = true,
    .run = run_report,
};

const struct verb *const report_verbs[] = {&report_verb, NULL};
