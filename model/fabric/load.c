/* From a file or text to a fabric: tells the formats apart by their content. */
#include <string.h>

#include "model/fabric/readers.h"

static int read_any_format(struct textfile *file, struct builder *builder, struct error *error)
{
    static const struct reader *const readers[] = {&ibnetdiscover_reader, &port_list_reader,
                                                   &subnet_lst_reader, &iblinkinfo_reader};
    const char *complaint = NULL;

    for (char *line; (line = textfile_next(file));) {
        for (size_t i = 0; i < COUNT_OF(readers); i++)
            if (readers[i]->recognises(line))
                return readers[i]->read(file, line, builder, error);
        if (!complaint &&
            (strstr(line, "ibwarn:") || strstr(line, "iberror:") || strstr(line, "ibpanic:")))
            complaint = text_replace_controls(line);
    }
    if (complaint)
        return builder_fail(
            builder, file->line, error,
            "the file ends with no fabric in it: the tool that wrote it said \"%.200s\"",
            complaint);
    return builder_fail(builder, file->line, error,
                        "the file ends with no fabric in it: expected the output of ibnetdiscover "
                        "(plain, -g or -p) or iblinkinfo, or OpenSM's subnet.lst");
}

int builder_read(struct builder *builder, struct textfile *file, struct error *error)
{
    int result = read_any_format(file, builder, error);

    textfile_close(file);
    return result;
}

static struct fabric *read_and_close(struct textfile *file, const struct settings *settings,
                                     struct error *error)
{
    struct builder builder = {.source = file->name};
    struct fabric *fabric =
        builder_read(&builder, file, error) < 0 ? NULL : builder_finish(&builder, settings, error);

    builder_free(&builder);
    return fabric;
}

struct fabric *fabric_load(const struct settings *settings, struct error *error)
{
    struct textfile file;

    if (!settings->topology_file || !*settings->topology_file) {
        error_format(error, "topology_file is not set");
        return NULL;
    }
    if (textfile_open(&file, settings->topology_file, error) < 0)
        return NULL;
    return read_and_close(&file, settings, error);
}

struct fabric *fabric_from_text(const char *name, const char *bytes, size_t count,
                                const struct settings *settings, struct error *error)
{
    struct textfile file;

    if (textfile_from_bytes(&file, name, bytes, count, error) < 0)
        return NULL;
    return read_and_close(&file, settings, error);
}
