#include "spank/hooks.h"

#include <stdlib.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/wire/protocol.h"
#include "spank/ask.h"

/* Sends the request for the hook's job, and waits for no answer. Takes over the request. */
static void post_for_job(const struct site *site, json_object *request)
{
    struct client client = site_client(site, NULL);
    struct error error;

    json_put_text(request, "cluster", getenv("SLURM_CLUSTER_NAME"));
    json_put_text(request, "job", getenv("SLURM_JOB_ID"));
    if (client_post(&client, request, &error) < 0)
        log_info("job %s is left to the watcher: %s", getenv("SLURM_JOB_ID"), error.text);
}

void hook_prolog(const struct site *site)
{
    struct ask ask = ask_of_hook(site);
    char words[WORDS_MAX_TEXT];

    if (!ask_wants_trees(&ask))
        return;
    json_object *request = request_new("verdict");
    json_put_text(request, "words", words_format(&ask.words, words));
    json_put_int(request, "restart",
                 environment_number(&process_environment, "SLURM_JOB_RESTART_COUNT", 0));
    json_put_bool(request, "look_up", true);
    json_put_bool(request, "early", true);
    post_for_job(site, request);
}

/* Sends a release for every job: one of its steps may have asked, which this hook cannot see. */
void hook_epilog(const struct site *site)
{
    post_for_job(site, release_request(NULL, NULL, clock_wall_us(), PROTOCOL_CAUSE_ENDED));
}
