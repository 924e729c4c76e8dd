#include "am/store/rows.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/textfile.h"
#include "common/whole_file.h"

static const char *const file_names[STATE_FILE_COUNT] = {"fabric.last", "ufm_id_prefix"};

int row_list_add(void *context, const char *kind, const char *name, const char *value,
                 struct error *error)
{
    struct row_list *list = context;

    if (list->count == list->capacity) {
        struct store_row *rows = reallocarray(list->rows, 2 * list->capacity + 16, sizeof *rows);
        if (!rows)
            return fail_memory(error);
        list->rows = rows;
        list->capacity = 2 * list->capacity + 16;
    }
    struct store_row *row = &list->rows[list->count++];
    *row = (struct store_row){strdup(kind), strdup(name), value ? strdup(value) : NULL};
    return row->kind && row->name && (row->value || !value) ? 0 : fail_memory(error);
}

void row_list_free(struct row_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free((char *)list->rows[i].kind);
        free(list->rows[i].name);
        free(list->rows[i].value);
    }
    free(list->rows);
    *list = (struct row_list){0};
}

int rows_add_files(struct row_list *list, const char *directory, struct file_times *times,
                   struct error *error)
{
    char path[PATH_MAX];
    struct textfile file;
    struct stat status;

    for (size_t i = 0; i < STATE_FILE_COUNT; i++) {
        snprintf(path, sizeof path, "%s/%s", directory, file_names[i]);
        int64_t changed = stat(path, &status) < 0 ? 0
                                                  : status.st_mtim.tv_sec * INT64_C(1000000000) +
                                                        status.st_mtim.tv_nsec;
        if (!changed || changed == times->changed_ns[i])
            continue;
        if (textfile_open(&file, path, error) < 0)
            return -1;
        int result = row_list_add(list, FILE_ROW_KIND, file_names[i], file.text, error);
        textfile_close(&file);
        if (result < 0)
            return -1;
        times->changed_ns[i] = changed;
    }
    return 0;
}

int row_write_file(const char *directory, const char *name, const char *value, bool keeps_existing,
                   struct error *error)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/%s", directory, name);
    for (size_t i = 0; i < STATE_FILE_COUNT; i++)
        if (!strcmp(name, file_names[i]))
            return keeps_existing && access(path, F_OK) == 0
                       ? 0
                       : whole_file_write(path, value, strlen(value), 0600, error);
    return fail(error, "this release does not know the file %.100s", name);
}
