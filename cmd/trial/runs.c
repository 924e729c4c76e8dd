#include "cmd/trial/runs.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cmd/used/reader.h"

const char *const role_names[RUN_ROLES] = {"off", "on", "forced"};

/* Cuts logs into runs. Each run's lines go to a temporary file, for the reader of NCCL's log. */
struct cutter {
    struct trial_run *runs;
    FILE *texts[RUN_ROLES];
    size_t count;
    bool has_too_many;
    struct sweep sweep; /* of the piece that is being read */
    FILE *text;
};

static bool begins_next_run(const struct sweep *sweep, const char *line)
{
    if (!sweep->ranks || !sweep_begins_at(line))
        return false;
    if (sweep->is_other_test || sweep_names_other_test(line))
        return true;
    /* Ranks that run alone each print a heading and a table, and are still one run. */
    return !sweep->is_split && sweep->hosts.count > 1;
}

int trial_run_read(struct trial_run *run, const char *path, struct error *error)
{
    FILE *file = fopen(path, "re");
    char *line = NULL;
    size_t size = 0;

    if (!file)
        return fail(error, "cannot open %s: %s", path, strerror(errno));
    while (getline(&line, &size, file) >= 0)
        sweep_read_line(&run->sweep, line);
    free(line);
    fclose(file);
    run->log = strdup(path);
    if (!run->log)
        return fail_memory(error);
    if (findings_read(&run->findings, &path, 1, error) < 0)
        return -1;
    run->exists = true;
    return 0;
}

/* Moves what `from` has after the offset to the end of `to`. */
static int move_tail(FILE *from, off_t offset, FILE *to)
{
    char block[65536];

    if (fseeko(from, offset, SEEK_SET) < 0)
        return -1;
    for (size_t count; (count = fread(block, 1, sizeof block, from));)
        fwrite(block, 1, count, to);
    if (ferror(from) || ferror(to))
        return -1;
    return ftruncate(fileno(from), offset);
}

/* Logs with no table between the first two tables are the first run's NCCL_DEBUG_FILEs. */
static int fold_into_first(struct cutter *cutter)
{
    int result = move_tail(cutter->texts[RUN_ON], 0, cutter->texts[RUN_OFF]);

    fclose(cutter->texts[RUN_ON]);
    trial_run_free(&cutter->runs[RUN_ON]);
    cutter->count--;
    return result;
}

/* Makes a run of the piece that has been read, and takes its text over. */
static int end_piece(struct cutter *cutter, const char *path)
{
    int result = 0;

    if (cutter->sweep.has_begun && cutter->count == RUN_ON + 1 &&
        cutter->runs[RUN_OFF].sweep.has_begun && !cutter->runs[RUN_ON].sweep.has_begun)
        result = fold_into_first(cutter);
    /* Beside two runs, a log with no table is one of the last run's NCCL_DEBUG_FILEs. */
    if (!cutter->sweep.has_begun && cutter->count > RUN_ON) {
        result = move_tail(cutter->text, 0, cutter->texts[cutter->count - 1]);
    } else if (!cutter->sweep.is_other_test && cutter->count == RUN_ROLES) {
        cutter->has_too_many = true;
    } else if (!cutter->sweep.is_other_test) {
        struct trial_run *run = &cutter->runs[cutter->count];
        cutter->texts[cutter->count++] = cutter->text;
        run->sweep = cutter->sweep;
        run->log = strdup(path);
        cutter->text = NULL;
        cutter->sweep = (struct sweep){0};
        if (!run->log)
            result = -1;
    }
    if (cutter->text)
        fclose(cutter->text);
    cutter->text = NULL;
    sweep_free(&cutter->sweep);
    cutter->sweep = (struct sweep){0};
    return result;
}

/* The lines since the last table's end belong to the run that now begins. */
static int begin_piece(struct cutter *cutter, const char *path, off_t table_end)
{
    FILE *next = tmpfile();
    int result = 0;

    if (!next)
        return -1;
    if (cutter->sweep.has_ended)
        result = move_tail(cutter->text, table_end, next);
    if (end_piece(cutter, path) < 0)
        result = -1;
    cutter->text = next;
    return result;
}

static int cut_lines(struct cutter *cutter, FILE *file, const char *path, struct error *error)
{
    const char *unpacker = NULL;
    bool is_first = true;
    off_t table_end = 0;
    char *line = NULL;
    size_t size = 0;
    int result = 0;

    cutter->text = tmpfile();
    if (!cutter->text)
        result = -1;
    for (ssize_t length; !result && (length = getline(&line, &size, file)) >= 0;) {
        if (is_first)
            unpacker = log_unpacker(line, (size_t)length);
        if (unpacker)
            break;
        is_first = false;
        if (begins_next_run(&cutter->sweep, line))
            result = begin_piece(cutter, path, table_end);
        if (result < 0)
            break;
        bool had_ended = cutter->sweep.has_ended;
        fwrite(line, 1, (size_t)length, cutter->text);
        sweep_read_line(&cutter->sweep, line);
        if (!had_ended && cutter->sweep.has_ended)
            table_end = ftello(cutter->text);
    }
    free(line);
    if (unpacker)
        return fail(error, "%s is not a text file; give what this prints: %s FILE", path, unpacker);
    if (ferror(file))
        return fail(error, "cannot read %s: %s", path, strerror(errno));
    if (result < 0 || end_piece(cutter, path) < 0)
        return fail(error, "cannot make a temporary copy of %s: %s", path, strerror(errno));
    return 0;
}

static int cut_log(struct cutter *cutter, const char *path, struct error *error)
{
    if (!strcmp(path, "-"))
        return cut_lines(cutter, stdin, "standard input", error);
    FILE *file = fopen(path, "re");
    if (!file)
        return fail(error, "cannot open %s: %s", path, strerror(errno));
    int result = cut_lines(cutter, file, path, error);
    fclose(file);
    return result;
}

static int read_findings(struct trial_run *run, FILE *text, struct error *error)
{
    char path[64];

    if (fflush(text) || ferror(text))
        return fail(error, "cannot make a temporary copy of %s: %s", run->log, strerror(errno));
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(text));
    if (findings_read(&run->findings, &(const char *){path}, 1, error) < 0)
        return -1;
    run->exists = true;
    return 0;
}

int trial_runs_read(struct trial_run runs[RUN_ROLES], char *const *paths, size_t count,
                    struct error *error)
{
    struct cutter cutter = {.runs = runs};
    int result = 0;

    for (size_t i = 0; i < count && !result; i++)
        result = cut_log(&cutter, paths[i], error);
    if (!result && cutter.has_too_many)
        result = fail(error, "the logs hold more than three runs of all_reduce_perf; give those "
                             "with SHARP off, on and perhaps forced, in that order");
    if (!result && !cutter.count)
        result = fail(error, "the logs hold no run of all_reduce_perf, only of other tests");
    for (size_t i = 0; i < cutter.count; i++) {
        if (!result)
            result = read_findings(&runs[i], cutter.texts[i], error);
        fclose(cutter.texts[i]);
    }
    if (cutter.text)
        fclose(cutter.text);
    sweep_free(&cutter.sweep);
    if (cutter.count == 1) {
        runs[RUN_ON] = runs[RUN_OFF];
        runs[RUN_OFF] = (struct trial_run){0};
    }
    return result;
}

void trial_run_free(struct trial_run *run)
{
    if (run->exists)
        findings_free(&run->findings);
    sweep_free(&run->sweep);
    free(run->log);
    *run = (struct trial_run){0};
}
