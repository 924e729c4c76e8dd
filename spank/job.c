#include "spank/job.h"

#include <inttypes.h>
#include <pwd.h>

enum {
    /* Slurm gives a job with no time limit an end that is a year after its start. */
    NO_LIMIT_SECONDS = 300 * 24 * 3600
};

json_object *job_reserve_request(const struct site *site, const struct slurm_job *job,
                                 const struct words *words, int64_t stamp)
{
    json_object *request = request_new("reserve");
    char id[16], text[WORDS_MAX_TEXT];

    snprintf(id, sizeof id, "%" PRIu32, job->id);
    json_put_text(request, "cluster", job->cluster);
    json_put_text(request, "job", id);
    if (*job->alias)
        json_put_text(request, "alias", job->alias);
    json_put_int(request, "restart", job->restart);
    json_put_int(request, "stamp", stamp);
    json_put_int(request, "uid", job->uid);
    json_put_text(request, "user", job->user);
    json_put_text(request, "account", job->account);
    json_put_text(request, "partition", job->partition);
    json_put_text(request, "qos", job->qos);
    json_put_int(request, "priority", job->priority);
    json_put_int(request, "submitted", job->submitted);
    if (job->ends < stamp / 1000000 + NO_LIMIT_SECONDS)
        json_put_int(request, "ends", job->ends);
    json_put_text(request, "hosts", job->nodes);
    json_put_text(request, "words", words_format(words, text));
    json_put_int(request, "wait_ms", site_wait_ms(site, words));
    json_put_int(request, "timeout_ms", site_reserve_ms(site, words));
    return request;
}

void job_name_user(json_object *request)
{
    uid_t uid = (uid_t)json_get_int(request, "uid", 0);
    struct passwd entry, *found = NULL;
    char space[4096];

    if (json_get_text(request, "user", NULL))
        return;
    getpwuid_r(uid, &entry, space, sizeof space, &found);
    if (found) {
        json_put_text(request, "user", found->pw_name);
        return;
    }
    snprintf(space, sizeof space, "%u", uid);
    json_put_text(request, "user", space);
}
