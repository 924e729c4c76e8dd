/* Prints a job's variables for a shell that Slurm did not start, such as one that ssh did. */
#include <stdlib.h>
#include <string.h>

#include "common/log.h"
#include "spank/admit.h"
#include "spank/controller.h"
#include "spank/environment.h"
#include "spank/sharp_slurm/verbs.h"

static void record_change(void *changes, const char *name, const char *value)
{
    process_environment.set(NULL, name, value);
    if (value)
        json_put_text(changes, name, value);
    else if (changes)
        json_object_object_add(changes, name, NULL);
}

static void print_export(const char *name, const char *value)
{
    printf("export %s='", name);
    for (const char *at = value; *at; at++) {
        if (*at == '\'')
            fputs("'\\''", stdout);
        else
            putchar(*at);
    }
    puts("'");
}

static void print_for_shell(json_object *changes)
{
    json_object_object_foreach(changes, name, value) {
        const char *text = json_as_text(value);
        /* Names come from a variable that anyone can set, and the output is for eval. */
        if (name[strspn(name, VARIABLE_NAME_CHARACTERS)])
            continue;
        if (text)
            print_export(name, text);
        else
            printf("unset %s\n", name);
    }
}

int run_env(const struct site *site, const char *host, bool as_json)
{
    struct admission admission = {
        .job = (uint32_t)environment_number(&process_environment, "SLURM_JOB_ID", 0),
        .host = host ? host : getenv("SLURMD_NODENAME"),
        .with_key = true,
    };
    struct error error = {"SLURM_JOB_ID is not set: run this inside a job, such as salloc's shell"};
    struct buffer line = {0};

    if (!admission.job || !getenv("SLURM_CLUSTER_NAME") ||
        ask_from_environment(&admission.ask, &process_environment, &error) < 0) {
        log_info("%s", error.text);
        return 2;
    }
    json_object *changes = json_object_new_object();
    struct environment shell = {
        .get = process_environment.get, .set = record_change, .context = changes};
    environment_clear(&shell);
    controller_connect(getenv("SLURM_CONF"));
    admit_job(&admission, site, &shell);
    const struct words *words = &admission.ask.words;
    environment_apply(&shell, site, words, &admission.verdict, &line);
    if (admission.verdict.status != VERDICT_GRANTED)
        verdict_describe(&admission.verdict, words, &line);
    if (line.length)
        log_info("%s", buffer_text(&line));
    buffer_free(&line);
    const char *text = json_text(changes);
    if (text && as_json)
        puts(text);
    else if (text)
        print_for_shell(changes);
    json_object_put(changes);
    return !text || verdict_stops(&admission.verdict, words);
}
