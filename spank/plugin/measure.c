/*
 * In slurmstepd: gives a measured step its tally and NCCL's profiler plugin, and leaves the last
 * counts for the node's reporter. Nothing here talks to sharp_am, so no step waits for it.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/shm.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/textfile.h"
#include "spank/nccl_conf.h"
#include "spank/plugin/plugin.h"
#include "spank/tally_note.h"
#include "spank/text.h"

#define PROFILER_VARIABLE "NCCL_PROFILER_PLUGIN"
#define OUR_PROFILER "libnccl-profiler-slurm-sharp.so"
#define DEFAULT_PROFILER "libnccl-profiler.so"

/* One slurmstepd runs one step. */
static struct {
    struct tally *tally; /* NULL unless the step can be measured */
    struct tally_note note;
    char path[PATH_MAX];
    struct error failure;
} measure = {.failure = {"the node was not prepared for it"}};

/* A name also works with NCCL 2.27.3 and in a container, but only from the loader's directories. */
static const char *our_profiler(void)
{
    if (has_prefix(LIB_DIR, "/usr/lib") || has_prefix(LIB_DIR, "/lib"))
        return OUR_PROFILER;
    return LIB_DIR "/" OUR_PROFILER;
}

void measure_clear(const struct environment *job)
{
    if (!environment_get(job, TALLY_VARIABLE))
        return;
    job->set(job->context, TALLY_VARIABLE, NULL);
    if (!strcmp(or_empty(environment_get(job, PROFILER_VARIABLE)), our_profiler()))
        job->set(job->context, PROFILER_VARIABLE, NULL);
}

/* Linux lets tasks attach a removed segment while we hold it, so no crash can leave it behind. */
static struct tally *create_tally(uid_t uid, int *id)
{
    struct shmid_ds owner = {.shm_perm = {.uid = uid, .gid = getegid(), .mode = 0600}};

    *id = shmget(IPC_PRIVATE, sizeof(struct tally), IPC_CREAT | 0600);
    if (*id < 0)
        return NULL;
    struct tally *tally = shmat(*id, NULL, 0);
    shmctl(*id, IPC_RMID, NULL);
    if ((intptr_t)tally == -1)
        return NULL;
    if (shmctl(*id, IPC_SET, &owner) < 0) {
        shmdt(tally);
        return NULL;
    }
    tally->magic = TALLY_MAGIC;
    return tally;
}

static int prepare(const struct site *site, uid_t uid, struct error *error)
{
    struct tally_note *note = &measure.note;
    const char *node = getenv("SLURMD_NODENAME");
    uint64_t chance;
    int id;

    if (!node || !node_prepare_state_dir(site))
        return fail(error, "node_state_dir cannot be used");
    if (getrandom(&chance, sizeof chance, GRND_NONBLOCK) < 0)
        return fail(error, "no random numbers: %s", strerror(errno));
    struct tally *tally = create_tally(uid, &id);
    if (!tally)
        return fail(error, "no shared memory: %s", strerror(errno));
    note->source = (int64_t)(chance >> 1);
    note->segment = id;
    note->creator = getpid();
    snprintf(measure.path, sizeof measure.path, "%s/%s@%" PRId64 TALLY_NOTE_SUFFIX,
             site->node_state_dir, node, note->source);
    if (!tally_note_write(measure.path, note)) {
        shmdt(tally);
        return fail(error, "node_state_dir cannot be written");
    }
    measure.tally = tally;
    return 0;
}

void measure_prepare(const struct site *site, uid_t uid, const struct verdict *verdict,
                     bool is_first_node)
{
    if (verdict) {
        snprintf(measure.note.grant, sizeof measure.note.grant, "%s", verdict->grant);
        snprintf(measure.note.key, sizeof measure.note.key, "%s", verdict->key);
    }
    measure.note.is_first_node = is_first_node;
    prepare(site, uid, &measure.failure);
}

/* The directories have ':' between them. */
static bool find_default_profiler(const char *directories, char path[PATH_MAX])
{
    struct strlist list = {0};
    bool is_found = false;

    strlist_split(&list, or_empty(directories), ":;");
    for (size_t i = 0; i < list.count && !is_found; i++) {
        snprintf(path, PATH_MAX, "%s/" DEFAULT_PROFILER, list.items[i]);
        is_found = access(path, F_OK) == 0;
    }
    strlist_free(&list);
    return is_found;
}

/* The cache keeps the libraries' names as plain strings, among binary data. */
static bool loader_knows_default_profiler(void)
{
    FILE *cache = fopen("/etc/ld.so.cache", "re");
    bool is_found = false;
    char *text = NULL;
    size_t size = 0;

    if (!cache)
        return false;
    while (!is_found && getdelim(&text, &size, '\0', cache) > 0) {
        const char *name = strrchr(text, '/');
        is_found = name && !strcmp(name + 1, DEFAULT_PROFILER);
    }
    free(text);
    fclose(cache);
    return is_found;
}

/* NCCL loads one profiler. If that would be another than ours, this says where it comes from. */
static bool find_own_profiler(const struct environment *job, struct buffer *origin)
{
    const char *named = environment_get(job, PROFILER_VARIABLE);
    struct nccl_setting filed;
    char path[PATH_MAX];

    if (named && *named) {
        buffer_printf(origin, PROFILER_VARIABLE "=%.200s", named);
        return !strstr(named, OUR_PROFILER);
    }
    if (!named && nccl_conf_find(job, PROFILER_VARIABLE, &filed) && *filed.value) {
        buffer_printf(origin, PROFILER_VARIABLE "=%.200s (in %.200s)", filed.value, filed.file);
        return !strstr(filed.value, OUR_PROFILER);
    }
    if (find_default_profiler(environment_get(job, "LD_LIBRARY_PATH"), path) ||
        find_default_profiler(LIB_DIR ":/usr/lib64:/usr/lib", path)) {
        buffer_printf(origin, "%.400s", path);
        return true;
    }
    if (!loader_knows_default_profiler())
        return false;
    buffer_printf(origin, DEFAULT_PROFILER);
    return true;
}

void measure_export(const struct environment *job, const struct admission *admission, bool tells)
{
    const struct verdict *verdict = &admission->verdict;
    struct tally *tally = measure.tally;
    struct buffer origin = {0};
    char id[24];

    if (!admission->ask.words.measure || verdict->status != VERDICT_GRANTED)
        return;
    if (!*verdict->key)
        error_format(&measure.failure, "this node could not get the job's key");
    if (!tally || !*verdict->key) {
        if (tells)
            slurm_spank_log("sharp: not measured: %s", measure.failure.text);
        return;
    }
    snprintf(tally->grant, sizeof tally->grant, "%s", verdict->grant);
    snprintf(tally->key, sizeof tally->key, "%s", verdict->key);
    if (find_own_profiler(job, &origin)) {
        tally->stood_aside = 1;
        if (tells && origin.length)
            slurm_spank_log("sharp: not measured: NCCL loads one profiler, and your %s stands",
                            text_make_printable(origin.data));
    } else {
        snprintf(id, sizeof id, "%" PRId64, measure.note.segment);
        job->set(job->context, TALLY_VARIABLE, id);
        /* With an origin, the user has named our plugin in a way of their own. */
        if (!origin.length)
            job->set(job->context, PROFILER_VARIABLE, our_profiler());
    }
    buffer_free(&origin);
}

void measure_finish(void)
{
    if (!measure.tally)
        return;
    measure.note.ended = clock_wall_us() / 1000000;
    if (tally_note_fill(&measure.note, measure.tally))
        tally_note_write(measure.path, &measure.note);
    else
        unlink(measure.path);
    shmdt(measure.tally);
    measure.tally = NULL;
}
