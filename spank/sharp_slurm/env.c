/* Prints a job's variables for a shell that Slurm did not start, such as salloc's. */
#include <stdlib.h>
#include <string.h>

#include "common/log.h"
#include "spank/environment.h"
#include "spank/resolve.h"
#include "spank/sharp_slurm/verbs.h"

static void record_change(void *changes, const char *name, const char *value)
{
    process_environment.set(NULL, name, value);
    if (value)
        json_put_text(changes, name, value);
    else if (changes)
        json_object_object_add(changes, name, NULL);
}

static void print_for_shell(json_object *changes)
{
    json_object_object_foreach(changes, name, value) {
        const char *text = json_as_text(value);
        /* Names come from a variable that anyone can set, and the output is for eval. */
        if (name[strspn(name, VARIABLE_NAME_CHARACTERS)])
            continue;
        printf(text ? "export %s='" : "unset %s", name);
        for (const char *at = text; at && *at; at++)
            *at == '\'' ? fputs("'\\''", stdout) : putchar(*at);
        puts(text ? "'" : "");
    }
}

static int print_changes(const struct site *site, const struct verdict *verdict, bool as_json)
{
    json_object *changes = json_object_new_object();
    struct buffer warning = {0};

    environment_apply(&(struct environment){getenv_of_process, record_change, changes}, site,
                      verdict, &warning);
    if (warning.length)
        log_info("%s", buffer_text(&warning));
    buffer_free(&warning);
    const char *text = json_text(changes);
    if (text && as_json)
        puts(text);
    else if (text)
        print_for_shell(changes);
    json_object_put(changes);
    return text ? 0 : -1;
}

int run_env(const struct site *site, const char *host, bool as_json)
{
    struct verdict_request request = {
        .cluster = getenv("SLURM_CLUSTER_NAME"),
        .host = host ? host : getenv("SLURMD_NODENAME"),
        .job = (uint32_t)getenv_number(getenv_of_process, NULL, "SLURM_JOB_ID", 0),
        .restart = getenv_number(getenv_of_process, NULL, "SLURM_RESTART_COUNT", 0),
        .uid = -1,
        .with_key = true,
    };
    struct ask ask = {0};
    struct error error = {"SLURM_JOB_ID is not set: run this inside a job, such as salloc's shell"};
    char sentence[1024];

    if (!request.job || !request.cluster ||
        ask_from_environment(&ask, getenv_of_process, NULL, &error) < 0) {
        log_info("%s", error.text);
        return 2;
    }
    ask_apply_defaults(&ask, site, getenv("SLURM_JOB_PARTITION"),
                       getenv_number(getenv_of_process, NULL, "SLURM_JOB_NUM_NODES", 0));
    if (getenv("SLURM_HET_SIZE") && (ask.inherited || !ask.stated))
        ask_for_what_is_recorded(&ask);
    if (!ask_wants_sharp(&ask))
        return print_changes(site, NULL, as_json) < 0;
    struct step_query query = {
        .site = site,
        .ask = &ask,
        .request = request,
        .no_verdict_message = "the job has no verdict yet; its first step gets one",
    };
    struct verdict verdict =
        resolve_verdict(&query, &(struct verdict_sources){.ask_daemon = verdict_fetch});
    if (verdict.status == VERDICT_DENIED || verdict.status == VERDICT_UNAVAILABLE)
        log_info("%s", verdict_sentence(&verdict, &ask.words, sentence, sizeof sentence));
    return print_changes(site, &verdict, as_json) < 0 || verdict_stops(&verdict, &ask.words);
}
