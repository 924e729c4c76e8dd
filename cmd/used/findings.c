#include "cmd/used/findings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cmd/used/outcome.h"
#include "cmd/used/reader.h"
#include "common/hostlist.h"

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

static void print_hosts(const char *label, const struct strlist *hosts, json_object *adapters)
{
    char *list = hostlist_compress((const char *const *)hosts->items, hosts->count);
    const char *separator = ": ";

    printf("%s on %s", label, list ? list : "?");
    for (size_t i = 0; i < json_length(adapters); i++) {
        printf("%s%s", separator, json_as_text(json_object_array_get_idx(adapters, i)));
        separator = ", ";
    }
    putchar('\n');
    free(list);
}

void findings_print_adapters(const char *label, json_object *by_host)
{
    struct strlist hosts = {0};
    json_object *shared = NULL;

    json_object_object_foreach(by_host, host, adapters) {
        if (hosts.count && !json_object_equal(adapters, shared)) {
            print_hosts(label, &hosts, shared);
            strlist_free(&hosts);
        }
        shared = adapters;
        (void)strlist_add(&hosts, host);
    }
    if (hosts.count)
        print_hosts(label, &hosts, shared);
    strlist_free(&hosts);
}

void findings_free(struct findings *findings)
{
    free(findings->refused);
    free(findings->sizes);
    json_object_put(findings->report);
    *findings = (struct findings){0};
}
