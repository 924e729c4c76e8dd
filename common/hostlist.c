#include "common/hostlist.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/buffer.h"

enum {
    MAX_DIGITS = 18
};

struct expansion {
    struct strlist *hosts;
    struct error *error;
    const char *end; /* of the pattern being expanded */
    char name[HOSTLIST_MAX_NAME + MAX_DIGITS + 2];
};

struct range {
    unsigned long long first, last;
    int width;
};

static int read_number(const char **at, unsigned long long *number)
{
    size_t digits = strspn(*at, "0123456789");

    if (digits == 0 || digits > MAX_DIGITS)
        return -1;
    *number = strtoull(*at, NULL, 10);
    *at += digits;
    return (int)digits;
}

/* Leaves *at on the ',' or ']' that ends the range. */
static int read_range(const char **at, struct range *range, struct error *error)
{
    range->width = read_number(at, &range->first);
    if (range->width < 0)
        return fail(error, "brackets must hold numbers and ranges, as in [1-4,7]");
    range->last = range->first;
    if (**at == '-') {
        ++*at;
        if (read_number(at, &range->last) < 0)
            return fail(error, "a range has no end");
    }
    if (**at != ',' && **at != ']')
        return fail(error, "a '[' is not closed after its numbers");
    if (range->last < range->first)
        return fail(error, "the range %llu-%llu runs backwards", range->first, range->last);
    return 0;
}

static int add_name(struct expansion *x, size_t length)
{
    if (x->hosts->count == HOSTLIST_MAX_HOSTS)
        return fail(x->error, "it names more than %d hosts", HOSTLIST_MAX_HOSTS);
    return strlist_add_part(x->hosts, x->name, length) < 0 ? fail_memory(x->error) : 0;
}

/* The depth is bounded, since each bracket lengthens the name. */
static int expand_from(struct expansion *x, const char *at, size_t length)
{
    for (; at < x->end && *at != '[' && length <= HOSTLIST_MAX_NAME; at++) {
        if (*at == ']' || !isgraph((unsigned char)*at))
            return fail(x->error, "a host name cannot hold the byte 0x%02x", (unsigned char)*at);
        x->name[length++] = *at;
    }
    if (length > HOSTLIST_MAX_NAME)
        return fail(x->error, "a host name is longer than %d characters", HOSTLIST_MAX_NAME);
    if (at == x->end)
        return add_name(x, length);

    const char *close = memchr(at, ']', (size_t)(x->end - at));
    if (!close)
        return fail(x->error, "a '[' is not closed");
    while (at < close) {
        struct range range;
        at++;
        if (read_range(&at, &range, x->error) < 0)
            return -1;
        for (unsigned long long n = range.first; n <= range.last; n++) {
            int digits = snprintf(x->name + length, MAX_DIGITS + 1, "%0*llu", range.width, n);
            if (expand_from(x, close + 1, length + (size_t)digits) < 0)
                return -1;
        }
    }
    return 0;
}

static const char separators[] = ", \t\r\n";

static const char *pattern_end(const char *at)
{
    for (bool inside = false; *at && (inside || !strchr(separators, *at)); at++)
        if (*at == '[' || *at == ']')
            inside = *at == '[';
    return at;
}

int hostlist_expand(const char *text, struct strlist *hosts, struct error *error)
{
    struct error cause;
    struct expansion x = {.hosts = hosts, .error = &cause};

    for (const char *at = text; *(at += strspn(at, separators)); at = x.end) {
        x.end = pattern_end(at);
        if (expand_from(&x, at, 0) < 0) {
            strlist_free(hosts);
            return fail(error, "bad host list \"%.60s\": %s", text, cause.text);
        }
    }
    return hosts->count ? 0 : fail(error, "the host list is empty");
}

/* The length of the name without its final number; the whole length if it has none. */
static size_t stem_length(const char *name)
{
    size_t length = strlen(name), stem = length;

    while (stem > 0 && isdigit((unsigned char)name[stem - 1]))
        stem--;
    return length - stem > MAX_DIGITS ? length : stem;
}

static bool same_stem(const char *a, const char *b, size_t stem)
{
    return a[stem] && stem_length(b) == stem && b[stem] && !strncmp(a, b, stem);
}

/* Whether a range that starts at the digits `first` writes `next` after `steps` steps. */
static bool continues(const char *first, size_t steps, const char *next)
{
    char expected[MAX_DIGITS + 4];

    snprintf(expected, sizeof expected, "%0*llu", (int)strlen(first),
             strtoull(first, NULL, 10) + steps);
    return !strcmp(expected, next);
}

static void write_ranges(struct buffer *out, const char *const *names, size_t count, size_t stem)
{
    buffer_printf(out, "%.*s[", (int)stem, names[0]);
    for (size_t i = 0, run; i < count; i += run) {
        for (run = 1; i + run < count && continues(names[i] + stem, run, names[i + run] + stem);)
            run++;
        buffer_printf(out, "%s%s", i ? "," : "", names[i] + stem);
        if (run > 1)
            buffer_printf(out, "-%s", names[i + run - 1] + stem);
    }
    buffer_printf(out, "]");
}

char *hostlist_compress(const char *const *names, size_t count)
{
    struct buffer out = {0};

    for (size_t i = 0, run; i < count; i += run) {
        size_t stem = stem_length(names[i]);
        for (run = 1; i + run < count && same_stem(names[i], names[i + run], stem);)
            run++;
        if (i)
            buffer_printf(&out, ",");
        if (run == 1)
            buffer_printf(&out, "%s", names[i]);
        else
            write_ranges(&out, names + i, run, stem);
    }
    return buffer_take(&out);
}
