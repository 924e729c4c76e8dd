#include "cmd/used/findings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cmd/used/outcome.h"
#include "cmd/used/reader.h"

static int read_log(struct evidence *evidence, const char *path, struct error *error)
{
    if (!strcmp(path, "-"))
        return log_read(evidence, STDIN_FILENO, "standard input", error);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail(error, "cannot open %s: %s", path, strerror(errno));
    int result = log_read(evidence, fd, path, error);
    close(fd);
    return result;
}

int findings_read(struct findings *findings, const char *const *paths, size_t count,
                  struct error *error)
{
    struct evidence evidence = {0};
    int result = 0;

    *findings = (struct findings){0};
    for (size_t i = 0; i < count && !result; i++)
        result = read_log(&evidence, paths[i], error);
    if (!result)
        result = outcome_judge(&evidence, findings, error);
    evidence_free(&evidence);
    return result;
}

void findings_free(struct findings *findings)
{
    free(findings->refused);
    free(findings->sizes);
    json_object_put(findings->report);
    *findings = (struct findings){0};
}
