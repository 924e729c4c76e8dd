#include "cmd/daemon/slurm_job.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/buffer.h"
#include "common/clock.h"
#include "common/words.h"

/* Between the fields of a line. A comment may have any printable character. */
#define SEPARATOR "\x1f"

enum {
    MAX_OUTPUT = 16 << 20,
};

/* Both squeue and sacct are asked for these, in this order. */
enum field {
    FIELD_JOB,
    FIELD_RAW_ID,
    FIELD_CLUSTER,
    FIELD_STATE,
    FIELD_REASON,
    FIELD_NODES,
    FIELD_SUBMITTED,
    FIELD_SYSTEM_COMMENT,
    FIELD_COMMENT,
    FIELD_REQUEST, /* squeue's Network, or sacct's SubmitLine */
    FIELD_COUNT,
};

static const char squeue_format[] =
    "--Format=JobArrayID:" SEPARATOR ",JobID:" SEPARATOR ",Cluster:" SEPARATOR ",State:" SEPARATOR
    ",Reason:" SEPARATOR ",NodeList:" SEPARATOR ",SubmitTime:" SEPARATOR
    ",system_comment:" SEPARATOR ",admin_comment:" SEPARATOR ",Network:";
static const char sacct_format[] = "--format=JobID,JobIDRaw,Cluster,State,Reason,NodeList,Submit,"
                                   "SystemComment,AdminComment,SubmitLine";

struct lookup {
    const char *id, *cluster;
    char jobs_option[96], clusters_option[128];
    int timeout_ms;
    json_object *failures;
};

static bool is_users_default(const char *variable)
{
    static const char *const starts[] = {"SQUEUE_", "SACCT_", "SLURM_TIME_FORMAT="};

    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (!strncmp(variable, starts[i], strlen(starts[i])))
            return true;
    return false;
}

/* The caller frees the array. The user's defaults for the commands could filter the job out. */
static char **environment_without_defaults(void)
{
    static char times_in_seconds[] = "SLURM_TIME_FORMAT=%s";
    size_t count = 0;

    while (environ[count])
        count++;
    char **kept = calloc(count + 2, sizeof *kept);
    if (!kept)
        return NULL;
    count = 0;
    kept[count++] = times_in_seconds;
    for (char **at = environ; *at; at++)
        if (!is_users_default(*at))
            kept[count++] = *at;
    return kept;
}

/* Returns 0, or an errno. */
static int spawn(const char *const *argv, int output, pid_t *pid)
{
    char **environment = environment_without_defaults();
    posix_spawn_file_actions_t actions;

    if (!environment)
        return ENOMEM;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    int failure = posix_spawnp(pid, argv[0], &actions, NULL, (char *const *)argv, environment);
    posix_spawn_file_actions_destroy(&actions);
    free(environment);
    return failure;
}

/* Returns false if the output does not end in time, or is too long. */
static bool read_to_end(int fd, int timeout_ms, struct buffer *text)
{
    int64_t deadline = clock_steady_ms() + timeout_ms;
    char block[16384];

    while (text->length < MAX_OUTPUT && !text->failed) {
        struct pollfd waited = {.fd = fd, .events = POLLIN};
        int64_t left = deadline - clock_steady_ms();
        if (left <= 0 || poll(&waited, 1, (int)left) <= 0)
            return false;
        ssize_t count = read(fd, block, sizeof block);
        if (count <= 0)
            return count == 0;
        buffer_append(text, block, (size_t)count);
    }
    return false;
}

/* Appends all that the command prints, also when it fails. */
static int run_command(const char *const *argv, int timeout_ms, struct buffer *text,
                       struct error *error)
{
    int ends[2], status = 0;
    pid_t pid = 0;

    signal(SIGCHLD, SIG_DFL);
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail(error, "cannot run %s: %s", argv[0], strerror(errno));
    int failure = spawn(argv, ends[1], &pid);
    close(ends[1]);
    if (failure) {
        close(ends[0]);
        return fail(error, "cannot run %s: %s", argv[0], strerror(failure));
    }
    bool is_whole = read_to_end(ends[0], timeout_ms, text);
    close(ends[0]);
    if (!is_whole)
        kill(pid, SIGKILL);
    waitpid(pid, &status, 0);
    if (!is_whole)
        return fail(error, "%s did not answer in time", argv[0]);
    if (status)
        return fail(error, "%s failed: %.*s", argv[0], (int)strcspn(buffer_text(text), "\n"),
                    buffer_text(text));
    return 0;
}

/* The text has words up to one of the stops. Adds them if they are sound. */
static void put_words(json_object *job, const char *text, const char *stops)
{
    char copy[WORDS_MAX_TEXT], formatted[WORDS_MAX_TEXT];
    struct words words;

    snprintf(copy, sizeof copy, "%.*s", (int)strcspn(text, stops), text);
    for (char *at = copy; (at = strchr(at, ';'));)
        *at = ',';
    if (words_parse(copy, &words, NULL) == 0)
        json_put_text(job, "words", words_format(&words, formatted));
}

/* A network has the item "sharp" or "sharp=WORD;WORD". */
static void put_words_of_network(json_object *job, const char *network)
{
    const char *item = strstr(network, "sharp=");

    if (item)
        put_words(job, item + strlen("sharp="), ", \t\"'");
    else if (comma_list_contains(network, "sharp"))
        put_words(job, "", "");
}

/* Reads the options of one component, which ends at a lone colon. The last --sharp counts. */
static void put_words_of_options(json_object *job, char *line)
{
    char *rest;

    for (char *item = strtok_r(line, " \t", &rest); item; item = strtok_r(NULL, " \t", &rest)) {
        /* What follows --wrap belongs to the job's steps. */
        if (!strcmp(item, ":") || *item == '#' || !strncmp(item, "--wrap", strlen("--wrap")))
            return;
        if (!strcmp(item, "--sharp")) {
            put_words(job, "", "");
        } else if (!strncmp(item, "--sharp=", strlen("--sharp="))) {
            const char *value = item + strlen("--sharp=");
            put_words(job, value + strspn(value, "\"'"), "\"'");
        }
    }
}

/* The watcher's record is sharp={...}, with no brace inside. */
static void put_record(json_object *job, char *comment)
{
    char *start = strstr(comment, "sharp={");

    if (!start)
        return;
    start += strlen("sharp={");
    start[strcspn(start, "}")] = '\0';
    json_put_text(job, "record", start);
}

/* The scheduler plugin says in the system comment why it keeps a job pending. */
static void put_kept_pending(json_object *job, const char *system_comment)
{
    static const char start[] = "sharp: waiting: ";

    if (!strncmp(system_comment, start, strlen(start)))
        json_put_text(job, "kept_pending", system_comment + strlen(start));
}

static bool is_later_component(const char *name)
{
    const char *plus = strchr(name, '+');

    return plus && strcmp(plus, "+0");
}

static bool is_wanted(const struct lookup *lookup, char *const *fields)
{
    if (lookup->cluster && strcmp(lookup->cluster, fields[FIELD_CLUSTER]))
        return false;
    /* Slurm is asked for all components, since not every release takes the name of one. */
    return !strchr(lookup->id, '+') || !strcmp(lookup->id, fields[FIELD_JOB]);
}

static void add_job(const struct lookup *lookup, char *line, bool is_from_sacct, json_object *jobs)
{
    char *fields[FIELD_COUNT];

    for (size_t i = 0; i < FIELD_COUNT; i++)
        if (!(fields[i] = strsep(&line, SEPARATOR)))
            return;
    if (!is_wanted(lookup, fields))
        return;
    json_object *job = json_object_new_object();
    const char *nodes = fields[FIELD_NODES];
    /* sacct goes on with "by UID". */
    fields[FIELD_STATE][strcspn(fields[FIELD_STATE], " ")] = '\0';
    json_put_text(job, "job", fields[FIELD_JOB]);
    json_put_text(job, "id", fields[FIELD_RAW_ID]);
    json_put_text(job, "cluster", fields[FIELD_CLUSTER]);
    json_put_text(job, "state", fields[FIELD_STATE]);
    json_put_bool(job, "has_run", *nodes && strcmp(nodes, "None assigned"));
    if (*fields[FIELD_REASON] && strcmp(fields[FIELD_REASON], "None"))
        json_put_text(job, "reason", fields[FIELD_REASON]);
    json_put_int(job, "submitted", strtoll(fields[FIELD_SUBMITTED], NULL, 10));
    json_put_bool(job, "from_accounting", is_from_sacct);
    put_record(job, fields[FIELD_COMMENT]);
    put_kept_pending(job, fields[FIELD_SYSTEM_COMMENT]);
    if (!is_from_sacct)
        put_words_of_network(job, fields[FIELD_REQUEST]);
    else if (!is_later_component(fields[FIELD_JOB]))
        put_words_of_options(job, fields[FIELD_REQUEST]);
    json_push(jobs, job);
}

/* The last item of argv before the NULL is left free, for the option that names the cluster. */
static json_object *list_jobs(const struct lookup *lookup, const char **argv,
                              const char **free_item)
{
    json_object *jobs = json_object_new_array();
    struct buffer text = {0};
    struct error error;
    int result = -1;
    char *rest;

    if (lookup->cluster) {
        *free_item = lookup->clusters_option;
        result = run_command(argv, lookup->timeout_ms, &text, &error);
    }
    /* Without slurmdbd, Slurm refuses to be told even its own cluster's name. */
    if (result < 0) {
        buffer_free(&text);
        *free_item = NULL;
        result = run_command(argv, lookup->timeout_ms, &text, &error);
    }
    bool is_an_answer = strstr(buffer_text(&text), "Invalid job id") ||
                        strstr(buffer_text(&text), "accounting storage is disabled");
    if (result < 0 && !is_an_answer)
        json_push(lookup->failures, json_new_text(error.text));
    char *lines = buffer_take(&text);
    if (result == 0 && lines)
        for (char *line = strtok_r(lines, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
            add_job(lookup, line, !strcmp(argv[0], "sacct"), jobs);
    free(lines);
    return jobs;
}

static json_object *ask_slurmctld(const struct lookup *lookup)
{
    const char *argv[] = {"squeue",      "--noheader",        "--all", "--states=all",
                          squeue_format, lookup->jobs_option, NULL,    NULL};

    return list_jobs(lookup, argv, &argv[COUNT_OF(argv) - 2]);
}

static json_object *ask_slurmdbd(const struct lookup *lookup)
{
    static const char delimiter[] = "--delimiter=" SEPARATOR;
    const char *argv[] = {"sacct",   "--noheader", "--allocations",     "--parsable2",
                          delimiter, sacct_format, lookup->jobs_option, NULL,
                          NULL};

    return list_jobs(lookup, argv, &argv[COUNT_OF(argv) - 2]);
}

/* slurmctld shows a script only to its owner and to administrators. */
static void put_words_of_script(const struct lookup *lookup, json_object *job)
{
    const char *argv[] = {"scontrol", "write", "batch_script", json_get_text(job, "id", ""), "-",
                          NULL,       NULL};
    struct buffer text = {0};
    struct error error;
    char *rest;

    if (lookup->cluster)
        argv[COUNT_OF(argv) - 2] = lookup->clusters_option;
    int result = run_command(argv, lookup->timeout_ms, &text, &error);
    char *lines = buffer_take(&text);
    if (result < 0 || !lines) {
        free(lines);
        return;
    }
    for (char *line = strtok_r(lines, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        char first = line[strspn(line, " \t")];
        /* sbatch stops at the first command, and the first component ends at "hetjob". */
        if (first && first != '#')
            break;
        if (strncmp(line, "#SBATCH", strlen("#SBATCH")))
            continue;
        if (strstr(line, " hetjob"))
            break;
        put_words_of_options(job, line + strlen("#SBATCH"));
    }
    free(lines);
}

static bool lacks_words(json_object *job)
{
    return !json_get_text(job, "words", NULL) && !is_later_component(json_get_text(job, "job", ""));
}

/* slurmdbd hears of a job late, and until then has the last job that had its id. */
static bool is_of_same_submission(json_object *record, json_object *jobs)
{
    for (size_t i = 0; i < json_length(jobs); i++)
        if (json_get_int(json_object_array_get_idx(jobs, i), "submitted", 0) ==
            json_get_int(record, "submitted", 0))
            return true;
    return false;
}

/* Slurm does not show a plugin's options, so they are read from what was submitted. */
static void add_submitted_words(const struct lookup *lookup, json_object *jobs)
{
    json_object *found = json_object_new_object();
    struct lookup whole_array = *lookup;

    /* sacct does not find a task that pends within a range. */
    whole_array.jobs_option[strcspn(whole_array.jobs_option, "_")] = '\0';
    json_object *accounted = ask_slurmdbd(&whole_array);

    /* The tasks of an array share their words, and the command line overrules the script. */
    for (size_t i = 0; i < json_length(accounted) && lacks_words(found); i++) {
        json_object *record = json_object_array_get_idx(accounted, i);
        if (is_of_same_submission(record, jobs))
            json_put_text(found, "words", json_get_text(record, "words", NULL));
    }
    for (size_t i = 0; i < json_length(jobs); i++) {
        json_object *job = json_object_array_get_idx(jobs, i);
        if (!lacks_words(job))
            continue;
        if (!json_get_text(found, "id", NULL) && lacks_words(found)) {
            json_put_text(found, "id", json_get_text(job, "id", ""));
            put_words_of_script(lookup, found);
        }
        json_put_text(job, "words", json_get_text(found, "words", NULL));
    }
    json_object_put(accounted);
    json_object_put(found);
}

json_object *slurm_job_look_up(const char *id, const char *cluster, int timeout_ms)
{
    struct lookup lookup = {.id = id,
                            .cluster = cluster,
                            .timeout_ms = timeout_ms,
                            .failures = json_object_new_array()};
    json_object *answer = json_object_new_object();

    snprintf(lookup.jobs_option, sizeof lookup.jobs_option, "--jobs=%.*s", (int)strcspn(id, "+"),
             id);
    if (cluster)
        snprintf(lookup.clusters_option, sizeof lookup.clusters_option, "--clusters=%s", cluster);
    json_object *jobs = ask_slurmctld(&lookup);
    if (json_length(jobs)) {
        add_submitted_words(&lookup, jobs);
    } else {
        json_object_put(jobs);
        jobs = ask_slurmdbd(&lookup);
    }
    json_put(answer, "jobs", jobs);
    json_put(answer, "failures", lookup.failures);
    return answer;
}
