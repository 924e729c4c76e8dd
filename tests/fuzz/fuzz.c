#include "tests/fuzz/fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

#include "common/log.h"
#include "model/fabric/generate.h"

void fuzz_abort(const char *file, int line, const char *what)
{
    fprintf(stderr, "%s:%d: does not hold: %s\n", file, line, what);
    abort();
}

fuzz_fn *fuzz_find(const char *name)
{
#define TARGET(target)                                                                             \
    if (!strcmp(name, #target))                                                                    \
        return fuzz_##target;
#include "tests/fuzz/targets.def"
#undef TARGET
    return NULL;
}

void fuzz_run(fuzz_fn *target, const void *bytes, size_t count)
{
    char *copy = calloc(1, count + 1);

    REQUIRE(copy && log_open(&(struct log_options){.level = LEVEL_OFF}, NULL) == 0);
    if (count)
        memcpy(copy, bytes, count);
    target(copy, count);
    free(copy);
}

const char *fuzz_file(const char *bytes, size_t count)
{
    static char path[32];
    static int fd = -1;

    if (fd < 0) {
        fd = memfd_create("input", MFD_CLOEXEC);
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    }
    REQUIRE(pwrite(fd, bytes, count, 0) == (ssize_t)count && ftruncate(fd, (off_t)count) == 0);
    return path;
}

static const struct blueprint small = {.hosts = 8, .rails = 2, .hosts_per_leaf = 2};

struct fabric *fuzz_small_fabric(void)
{
    static struct fabric *fabric;

    REQUIRE(fabric || (fabric = fabric_generate(&small, NULL, NULL)));
    return fabric;
}

const char *fuzz_small_fabric_text(void)
{
    static char *text;

    REQUIRE(text || (text = fabric_generate_text(&(struct blueprint){.hosts = 4}, NULL)));
    return text;
}

struct strlist fuzz_lines(const char *text)
{
    struct strlist lines = {0};

    REQUIRE(strlist_split(&lines, text, "\n") == 0);
    return lines;
}

void fuzz_check_json(json_object *value)
{
    const char *text = json_text(value);

    REQUIRE(text && text_is_utf8(text, strlen(text)));
    json_object_put(value);
}
