/* spank_sharp.so: the entry points, and what they share. */
#include <stdlib.h>
#include <unistd.h>

#include "spank/environment.h"
#include "spank/plugin/plugin.h"
#include "spank/plugin/reporter.h"

/*
 * Slurm ignores what an `optional` plugin returns, and the job would run. So where the user's own
 * command or task must not go on, we end it, as Slurm does for a `required` plugin. This is never
 * done in a process of slurmd's.
 */
static int end_command_if(bool refused)
{
    if (refused)
        exit(EXIT_FAILURE);
    return ESPANK_SUCCESS;
}

#pragma GCC visibility push(default)

SPANK_PLUGIN(sharp, 1)

int slurm_spank_init(spank_t spank, int count, char **arguments)
{
    static struct spank_option option = {
        .name = (char *)"sharp",
        .arginfo = (char *)"WORDS",
        .usage =
            (char *)"ask for SHARP trees. WORDS, after '=', are any of: preferred (default), "
                    "required, wait, wait=SECONDS, off; sat, llt, any; rails=N, hcas=NAME+NAME; "
                    "groups=N, groups=N:cyclic; spare=K; measure",
        .has_arg = 2,
        .cb = submit_option,
    };

    if (spank_context() == S_CTX_SLURMD)
        reporter_start(count, arguments);
    if (spank_context() == S_CTX_LOCAL || spank_context() == S_CTX_ALLOCATOR)
        submit_begin();
    spank_option_register(spank, &option);
    return ESPANK_SUCCESS;
}

int slurm_spank_init_post_opt(spank_t spank, int count, char **arguments)
{
    const struct plugin_call call = {
        .spank = spank, .argument_count = count, .arguments = arguments};

    if (spank_context() == S_CTX_LOCAL || spank_context() == S_CTX_ALLOCATOR)
        return end_command_if(submit_request(&call) < 0);
    if (spank_context() == S_CTX_REMOTE)
        step_decide(&call);
    return ESPANK_SUCCESS;
}

int slurm_spank_local_user_init(spank_t spank, int count, char **arguments)
{
    const struct plugin_call call = {
        .spank = spank, .argument_count = count, .arguments = arguments};

    return end_command_if(!launch_own_job(&call));
}

int slurm_spank_user_init(spank_t spank, int count, char **arguments)
{
    const struct plugin_call call = {
        .spank = spank, .argument_count = count, .arguments = arguments};

    step_export(&call);
    return ESPANK_SUCCESS;
}

int slurm_spank_task_init(spank_t spank, int count, char **arguments)
{
    const struct plugin_call call = {
        .spank = spank, .argument_count = count, .arguments = arguments};

    if (!step_admits_task(&call))
        _exit(EXIT_FAILURE); /* the task's own process, between fork and exec */
    return ESPANK_SUCCESS;
}

int slurm_spank_exit(spank_t spank, int count, char **arguments)
{
    (void)spank;
    (void)count;
    (void)arguments;
    if (spank_context() == S_CTX_REMOTE)
        measure_finish();
    return ESPANK_SUCCESS;
}

int slurm_spank_job_epilog(spank_t spank, int count, char **arguments)
{
    const struct plugin_call call = {
        .spank = spank, .argument_count = count, .arguments = arguments};

    node_end_job(&call);
    return ESPANK_SUCCESS;
}

#pragma GCC visibility pop

__attribute__((used)) static const char mark[] = PLUGIN_MARK SLURM_RELEASE;

static struct site site;
static bool site_is_loaded;

const struct site *plugin_site(const struct plugin_call *call)
{
    if (!site_is_loaded)
        site_is_loaded = site_load(&site, NULL, call->argument_count, call->arguments) == 0;
    if (!site_is_loaded)
        return NULL;
    return &site;
}

void plugin_tell(const struct verdict *verdict, const struct words *words)
{
    struct buffer line = {0};

    verdict_describe(verdict, words, &line);
    /* A job that did not ask must see no message. */
    if (line.length && site.faults.count)
        slurm_spank_log("sharp: tell your administrator: %s",
                        text_make_printable(site.faults.items[0]));
    if (line.length)
        slurm_spank_log("sharp: %s", buffer_text(&line));
    buffer_free(&line);
}

void plugin_export(const struct site *settings, const struct environment *environment,
                   const struct admission *admission, bool tells)
{
    const struct words *words = &admission->ask.words;
    struct buffer notice = {0};
    char text[WORDS_MAX_TEXT];

    /* An srun that is started here inherits these, even if they are only the site's default. */
    if (words->need == NEED_OFF ||
        (words_insist(words) && admission->verdict.status == VERDICT_GRANTED))
        environment->set(environment->context, ASK_INHERITED_WORDS, words_format(words, text));
    environment_apply(environment, settings, words, &admission->verdict, &notice);
    if (tells && notice.length)
        slurm_spank_log("sharp: %s", text_make_printable(notice.data));
    buffer_free(&notice);
}

__attribute__((destructor)) static void unload(void)
{
    site_free(&site);
}
