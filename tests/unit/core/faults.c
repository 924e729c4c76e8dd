/*
 * faults FUSE_SO memory|json|write once|persistently [STRIDE]: fails sharp_am's Nth allocation or
 * write during a reserve and a release, for N = 1, 1 + STRIDE, ... until they need fewer.
 */
#include <stdlib.h>
#include <string.h>

#include "common/wire/link.h"
#include "tests/unit/core/victim.h"

#define BYSTANDER_HOSTS "n[5-8]"
#define HOSTS "n[1-4]"

static struct victim victim;
static char bystander_grant[160];
/* It also orders the runs, which are all of one job, so that the daemon has no more to remember. */
static int64_t stamp;

static json_object *reserve(const char *job, const char *hosts)
{
    json_object *request = request_new("reserve");

    json_put_text(request, "cluster", "c");
    json_put_text(request, "job", job);
    json_put_int(request, "stamp", ++stamp);
    json_put_int(request, "uid", 1000);
    json_put_text(request, "user", "u");
    json_put_text(request, "account", job);
    json_put_text(request, "hosts", hosts);
    json_put_text(request, "words", "required,sat");
    json_put_int(request, "timeout_ms", 25000);
    return victim_ask(&victim, request);
}

/* Returns whether it is answered as saved. */
static bool release(void)
{
    json_object *reply = victim_ask(&victim, release_request("c", "1", ++stamp, "it has ended"));
    bool saved = json_get_bool(reply, "saved");

    json_object_put(reply);
    return saved;
}

static bool holds(const struct core *core, const char *id, const char *grant, size_t hosts)
{
    const struct job *job = core_find_job(core, (struct job_name){"c", id});

    return job && job->run && job->run->state == RUN_GRANTED &&
           !strcmp(job->run->grant->shared.id, grant) &&
           job->run->grant->shared.placement->hosts.count == hosts;
}

/* `grant` is what job 1 was told that it has; NULL if it was told that it is released. */
static void check_disk(const char *grant)
{
    struct core *core = victim_restore(&victim);

    if (!holds(core, "2", bystander_grant, 4))
        victim_fail(&victim, "another job's grant is lost");
    if (grant && !holds(core, "1", grant, 4))
        victim_fail(&victim, "grant %s was answered, and is not on disk", grant);
    if (!grant && HASH_COUNT(core->grants) != 1)
        victim_fail(&victim, "a release was answered, and its grant is still on disk");
    core_free(core);
}

static void check_trees_are_free(void)
{
    json_object *request = request_new("why");

    json_put_text(request, "hosts", HOSTS);
    json_put_text(request, "words", "required,sat");
    json_put_text(request, "tenant", "another");
    json_object *reply = victim_ask(&victim, request);
    if (!json_has_text(reply, "status", "granted"))
        victim_fail(&victim, "the trees have leaked: %s", reply ? json_text(reply) : "no reply");
    json_object_put(reply);
}

struct tally {
    long rounds, granted, deaths;
};

/* Returns whether the fuse blew. */
static bool run_round(enum fault fault, long n, struct tally *tally)
{
    victim.fuse->countdown = n;
    victim.fuse->fault = (int)fault;
    json_object *verdict = reserve("1", HOSTS);
    bool granted = json_has_text(verdict, "status", "granted");
    if (granted)
        check_disk(json_get_text(verdict, "grant", ""));
    json_object_put(verdict);
    bool released = release();
    if (released)
        check_disk(NULL);
    victim.fuse->fault = FAULT_NONE;

    bool blew = victim.fuse->countdown <= 0, died = victim_has_died(&victim);
    if (!blew && !(granted && released))
        victim_fail(&victim, "nothing failed, and yet the job was not granted and released");
    if (died && fault != FAULT_JSON_MEMORY)
        victim_fail(&victim, "sharp_am died");
    if (died)
        victim_start(&victim);
    if (!released && !release())
        victim_fail(&victim, "the fault is over, and a release still fails");
    if (!released || died)
        check_disk(NULL);
    check_trees_are_free();
    tally->rounds += blew;
    tally->granted += blew && granted;
    tally->deaths += died;
    return blew;
}

/* Returns how many blocks a daemon leaves behind when nothing fails. */
static long run_without_faults(void)
{
    victim_start(&victim);
    json_object *verdict = reserve("2", BYSTANDER_HOSTS);
    snprintf(bystander_grant, sizeof bystander_grant, "%s", json_get_text(verdict, "grant", ""));
    json_object_put(verdict);
    run_round(FAULT_NONE, 1, &(struct tally){0});
    return victim_stop(&victim);
}

int main(int argc, char **argv)
{
    long stride = argc > 4 ? strtol(argv[4], NULL, 10) : 1;
    struct tally tally = {0};

    if (argc < 4 || stride < 1)
        victim_fail(&victim, "usage: faults FUSE_SO memory|json|write once|persistently [STRIDE]");
    enum fault fault = !strcmp(argv[2], "memory") ? FAULT_MEMORY
                       : !strcmp(argv[2], "json") ? FAULT_JSON_MEMORY
                                                  : FAULT_WRITE;
    victim_open(&victim, argv[1]);
    victim.fuse->persists = !strcmp(argv[3], "persistently");
    long usual_blocks = run_without_faults();
    victim_start(&victim);
    for (long n = 1; fprintf(stderr, "N = %ld\n", n), run_round(fault, n, &tally);)
        n += stride;
    long leaked = victim_stop(&victim) - usual_blocks;
    printf("{\"rounds\":%ld,\"granted\":%ld,\"deaths\":%ld,\"leaked_blocks\":%ld}\n", tally.rounds,
           tally.granted, tally.deaths, leaked);
    return 0;
}
