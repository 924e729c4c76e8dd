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
    *(journal->changed ? &journal->last_changed->next_changed : &journal->changed) = record;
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
    completion_join(completion, journal->writing && !journal->changed ? &journal->await_writing
                                                                      : &journal->await_changed);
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
    for (struct record *record; (record = next);) {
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

static int describe(struct record *record, struct store_row *row)
{
    json_object *value = json_object_new_object();
    bool kept = record->type->describe(record, value);
    const char *text = kept ? json_text(value) : NULL;

    *row = (struct store_row){record->type->kind, strdup(record->name), text ? strdup(text) : NULL};
    json_object_put(value);
    return row->name && (row->value || !kept) ? 0 : -1;
}

static int take_changed(struct journal *journal)
{
    journal->rows = calloc(journal->changed_count, sizeof *journal->rows);
    int result = journal->rows ? 0 : -1;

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
        committed(journal, &(struct error){"out of memory"});
    else
        journal->store->commit(journal->store, journal->rows, journal->row_count, committed,
                               journal);
    return INT64_MAX;
}
