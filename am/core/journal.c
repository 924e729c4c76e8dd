#include "am/core/journal.h"

#include <stdlib.h>
#include <string.h>

#include "common/log.h"

enum {
    RETRY_MS = 1000
};

static void enqueue(struct journal *journal, struct record *record)
{
    if (record->changed)
        return;
    record->changed = true;
    record->next_changed = NULL;
    if (journal->changed)
        journal->last_changed->next_changed = record;
    else
        journal->changed = record;
    journal->last_changed = record;
    journal->changed_count++;
}

void journal_mark(struct journal *journal, struct record *record)
{
    enqueue(journal, record);
    journal->retry_at = 0;
    journal->wake(journal);
}

void journal_await(struct journal *journal, struct completion *completion)
{
    /* If nothing has changed since the running commit began, that commit has all changes. */
    if (journal->writing && !journal->changed)
        completion_join(completion, &journal->await_writing);
    else
        completion_join(completion, &journal->await_changed);
    journal->wake(journal);
}

bool record_is_unsaved(const struct record *record)
{
    return record->changed || record->writing;
}

bool journal_is_idle(const struct journal *journal)
{
    return !journal->writing && !journal->changed && !journal->await_changed;
}

void journal_abandon(struct journal *journal)
{
    for (size_t i = 0; i < journal->row_count; i++) {
        free(journal->rows[i].name);
        free(journal->rows[i].value);
    }
    free(journal->rows);
    journal->rows = NULL;
    journal->row_count = 0;
}

static void report_health(struct journal *journal, const struct error *failure)
{
    if (failure && !journal->failing)
        log_error("cannot save the state, so new grants are refused: %s", failure->text);
    else if (!failure && journal->failing)
        log_info("the state is saved again");
    journal->failing = failure != NULL;
}

static void committed(void *context, const struct error *failure)
{
    struct journal *journal = context;
    struct record *next = journal->writing;

    journal_abandon(journal);
    report_health(journal, failure);
    journal->writing = NULL;
    if (failure && !journal->changed)
        journal->retry_at = journal->time->steady_ms(journal->time) + RETRY_MS;
    while (next) {
        struct record *record = next;
        /* A record that changed during the commit is told after its next commit instead. */
        bool superseded = record->changed;
        next = record->next_writing;
        record->writing = false;
        if (failure)
            enqueue(journal, record);
        if (!superseded && record->type->saved)
            record->type->saved(record, failure);
    }
    completions_finish(&journal->await_writing, failure);
    journal->wake(journal);
}

/* Fills in the record's row, which journal_abandon frees. Returns -1 when out of memory. */
static int describe(struct record *record, struct store_row *row)
{
    json_object *value = json_object_new_object();
    bool kept = record->type->describe(record, value);
    const char *text = NULL;

    if (kept)
        text = json_text(value);
    *row = (struct store_row){.kind = record->type->kind, .name = strdup(record->name)};
    if (text)
        row->value = strdup(text);
    json_object_put(value);
    if (!row->name)
        return -1;
    if (kept && !row->value)
        return -1;
    return 0;
}

/*
 * Moves all changed records into the next commit, and makes their rows. When out of memory it
 * returns -1 but still moves them, so that the caller can fail the commit in the usual way.
 */
static int take_changed(struct journal *journal)
{
    int result = 0;

    journal->rows = calloc(journal->changed_count, sizeof *journal->rows);
    if (!journal->rows)
        result = -1;
    journal->writing = journal->changed;
    for (struct record *record = journal->changed; record; record = record->next_changed) {
        record->changed = false;
        record->writing = true;
        record->next_writing = record->next_changed;
        if (result == 0)
            result = describe(record, &journal->rows[journal->row_count++]);
    }
    journal->changed = NULL;
    journal->changed_count = 0;
    completions_move(&journal->await_changed, &journal->await_writing);
    return result;
}

int64_t journal_flush(struct journal *journal)
{
    if (!journal->writing && !journal->changed)
        completions_finish(&journal->await_changed, NULL);
    if (journal->writing || !journal->changed)
        return INT64_MAX;
    if (journal->retry_at > journal->time->steady_ms(journal->time))
        return journal->retry_at;
    if (take_changed(journal) < 0)
        committed(journal, &(struct error){.text = "out of memory"});
    else
        journal->store->commit(journal->store, journal->rows, journal->row_count, committed,
                               journal);
    return INT64_MAX;
}
