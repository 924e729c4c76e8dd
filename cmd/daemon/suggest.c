/* sharp_cmd suggest. */
#include <string.h>

#include "cmd/daemon/daemon_verbs.h"
#include "common/child.h"
#include "common/hostlist.h"
#include "common/log.h"

enum {
    SINFO_TIMEOUT_MS = 30000
};

/*
 * sinfo's own filter for idle nodes also passes those that are reserved, drained, asleep and so on.
 * It prints each of those with another word, or with a mark after "idle", so only this is taken.
 */
static const char usable_prefix[] = "up idle ";

static void add_usable_nodes(char *lines, struct buffer *list)
{
    size_t length = strlen(usable_prefix);

    for (char *line; (line = strsep(&lines, "\n"));) {
        if (strncmp(line, usable_prefix, length))
            continue;
        if (list->length)
            buffer_append(list, ",", 1);
        buffer_printf(list, "%s", line + length);
    }
}

/* Leaves the list empty, and returns false, if Slurm cannot be asked. */
static bool list_idle_nodes(struct buffer *list)
{
    /* Each line has the state of a partition, the state of some of its nodes, and those nodes. */
    const char *argv[] = {"/usr/bin/env", "sinfo", "--noheader", "--format=%a %T %N", NULL};
    struct buffer lines = {0}, errors = {0};
    const struct child child = {.argv = argv,
                                .timeout_ms = SINFO_TIMEOUT_MS,
                                .cancel_fd = -1,
                                .output = &lines,
                                .errors = &errors};
    int status;
    bool has_answered = child_run(&child, &status) == 0 && status == 0;

    if (has_answered && lines.length)
        add_usable_nodes(lines.data, list);
    buffer_free(&lines);
    buffer_free(&errors);
    return has_answered;
}

static json_object *ask(struct cli *cli, const char *op, const char *hosts,
                        const struct words *words, int64_t nodes)
{
    json_object *request = request_new(op);
    char text[WORDS_MAX_TEXT];

    json_put_text(request, "hosts", hosts);
    json_put_text(request, "tenant", cli_option(cli, "tenant"));
    json_put_text(request, "words", words_format(words, text));
    json_put_int(request, "nodes", nodes);
    return cli_call(cli, request);
}

/* Replaces *answer with the reply to the first offer that is granted, or else to the last. */
static bool try_offers(struct cli *cli, json_object *reply, const struct words *words,
                       int64_t nodes, json_object **answer)
{
    json_object *offers = json_get(reply, "offers", json_type_array);

    for (size_t i = 0; i < json_length(offers); i++) {
        const char *hosts = json_as_text(json_object_array_get_idx(offers, i));
        json_object_put(*answer);
        *answer = ask(cli, "why", hosts, words, nodes);
        if (!*answer)
            return false;
        json_put_text(*answer, "hosts", hosts);
        if (json_has_text(*answer, "status", "granted"))
            break;
    }
    return true;
}

/*
 * Returns whether the daemon has answered. Only it knows the type of words that name none. A job
 * that takes any type is offered low-latency trees only when no offer leads to streaming ones.
 */
static bool find_nodes(struct cli *cli, const char *from, struct words words, int64_t nodes,
                       json_object **answer)
{
    json_object *reply = ask(cli, "offers", from, &words, nodes);

    if (!reply)
        return false;
    bool takes_any = json_has_text(reply, "type", "any");
    if (takes_any)
        words.shape.type = TREE_SAT;
    bool has_answered = try_offers(cli, reply, &words, nodes, answer);
    json_object_put(reply);
    if (!has_answered || !takes_any || json_has_text(*answer, "status", "granted"))
        return has_answered;

    words.shape.type = TREE_LLT;
    reply = ask(cli, "offers", from, &words, nodes);
    has_answered = reply && try_offers(cli, reply, &words, nodes, answer);
    json_object_put(reply);
    return has_answered;
}

static void print_hosts(json_object *answer)
{
    puts(json_get_text(answer, "hosts", ""));
}

static enum exit_status deliver(struct cli *cli, json_object *answer, int64_t nodes)
{
    if (json_has_text(answer, "status", "granted"))
        return cli_print(cli, answer, print_hosts);
    if (answer)
        cli_fail(EXIT_REFUSED, "found no %d nodes that would get trees now; for %s: %s: %s",
                 (int)nodes, json_get_text(answer, "hosts", ""),
                 json_get_text(answer, "reason", ""), json_get_text(answer, "message", ""));
    else
        cli_fail(EXIT_REFUSED, "fewer than %d of the nodes have room for a tree now", (int)nodes);
    json_object_put(answer);
    return EXIT_REFUSED;
}

static enum exit_status run_suggest(struct cli *cli)
{
    const char *from = cli_option(cli, "from");
    struct buffer idle = {0};
    json_object *answer = NULL;
    struct words words;
    struct error error;
    int64_t nodes = 0;

    if (!cli_number(cli, "nodes", 2, HOSTLIST_MAX_HOSTS, &nodes))
        return EXIT_USAGE;
    if (!nodes)
        return cli_fail(EXIT_USAGE, "suggest needs -N, the number of nodes");
    if (words_parse(cli_option(cli, "sharp"), &words, &error) < 0)
        return cli_fail(EXIT_USAGE, "--sharp: %s", error.text);
    if (!from && list_idle_nodes(&idle))
        from = buffer_text(&idle);
    else if (!from)
        log_warning("sinfo does not answer, so nodes are suggested whether they are idle or not");
    bool none_is_idle = from && !*from;
    bool has_answered = none_is_idle || find_nodes(cli, from, words, nodes, &answer);
    buffer_free(&idle);
    if (has_answered)
        return deliver(cli, answer, nodes);
    json_object_put(answer);
    return cli->failure;
}

const struct verb suggest_verb = {
    .name = "suggest",
    .summary = "Print nodes that would get trees now",
    .details = "It reserves nothing, so another job may be quicker:\n"
               "  srun --sharp -w \"$(sharp_cmd suggest -N 4)\" ./train\n"
               "The exit status is 1 if it finds none.",
    .options =
        (const struct cli_option[]){
            {"nodes", "N", "how many (also -N)"},
            {"from", "HOSTLIST",
             "the nodes to choose from (default: those that are idle and in service)"},
            {"sharp", "WORDS", "as srun's --sharp, such as sat,rails=2 or groups=4"},
            {"tenant", "NAME", "count against this tenant's limits"},
            {0},
        },
    .takes_node_count = true,
    .calls_daemon = true,
    .run = run_suggest,
};
