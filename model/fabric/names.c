#include "model/fabric/names.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "common/error.h"
#include "model/fabric/array.h"

struct name name_of(const char *text)
{
    return (struct name){text, strlen(text)};
}

static size_t digits_at(struct name name, size_t start)
{
    size_t end = start;

    while (end < name.length && isdigit((unsigned char)name.text[end]))
        end++;
    return end - start;
}

int name_compare(struct name a, struct name b)
{
    bool in_number = false;

    for (size_t i = 0; i < a.length && i < b.length; i++) {
        int x = tolower((unsigned char)a.text[i]), y = tolower((unsigned char)b.text[i]);
        bool both_digits = isdigit(x) && isdigit(y);
        if (both_digits && !in_number && digits_at(a, i) != digits_at(b, i))
            return order_of(digits_at(a, i), digits_at(b, i));
        if (x != y)
            return x - y;
        in_number = both_digits;
    }
    return order_of(a.length, b.length);
}

struct naming naming_of_host(struct name name)
{
    const char *dot = memchr(name.text, '.', name.length);
    size_t length = dot ? (size_t)(dot - name.text) : 0;

    /* An address, such as 10.0.0.1, has no domain. */
    if (!dot || digits_at(name, 0) == length)
        return (struct naming){name, name_of(""), name_of("")};
    struct name domain = {dot + 1, name.length - length - 1};
    while (domain.length && domain.text[domain.length - 1] == '.')
        domain.length--;
    return (struct naming){{name.text, length}, domain, name_of("")};
}

static struct name next_word(const char **text)
{
    const char *start = *text + strspn(*text, " ");

    *text = strchrnul(start, ' ');
    return (struct name){start, (size_t)(*text - start)};
}

/* Other characters would mean something else in a host list or in topology.conf. */
static bool is_plain(struct name name)
{
    for (size_t i = 0; i < name.length; i++)
        if (!isalnum((unsigned char)name.text[i]) && !strchr("-_.", name.text[i]))
            return false;
    return true;
}

static struct naming naming_of_words(const char *text)
{
    struct name host = next_word(&text), adapter = next_word(&text);
    struct naming naming = naming_of_host(is_plain(host) ? host : name_of(""));

    /* In mlx5_0:1 the port says nothing that the GUID does not. */
    if (adapter.length > 2 && adapter.text[adapter.length - 2] == ':' &&
        digits_at(adapter, adapter.length - 1))
        adapter.length -= 2;
    if (is_plain(adapter))
        naming.adapter = adapter;
    return naming;
}

static bool matches_any(struct name name, const char *const *patterns, size_t count)
{
    char text[64];

    snprintf(text, sizeof text, "%.*s", (int)name.length, name.text);
    for (size_t i = 0; i < count; i++)
        if (tolower((unsigned char)*text) == *patterns[i] &&
            !fnmatch(patterns[i], text, FNM_CASEFOLD))
            return true;
    return false;
}

struct naming naming_of_description(const char *description)
{
    static const char *const devices[] = {"mlx[45]_*", "hca-[0-9]*",  "ib[opsP]*[0-9]*", "roce*",
                                          "hfi1_*",    "mthca[0-9]*", "qib[0-9]*"};
    static const char *const makers[] = {"mt[0-9][0-9][0-9][0-9]*",
                                         "mellanox",
                                         "nvidia",
                                         "connectx*",
                                         "bluefield*",
                                         "qlogic",
                                         "intel",
                                         "voltaire",
                                         "infinipath*"};
    static const char *const placeholders[] = {"localhost", "localhost[46]", "mlx[45]_*",
                                               "hca-[0-9]"};
    struct naming naming = naming_of_words(description);
    struct naming nothing = naming_of_host(name_of(""));
    bool names_device = matches_any(naming.adapter, devices, COUNT_OF(devices));

    /* "nvidia mlx5_0" is a host, and "NVIDIA ConnectX-7" is not. */
    if (!names_device && (strstr(description, " Technologies") ||
                          matches_any(naming.host, makers, COUNT_OF(makers))))
        return nothing;
    if (!matches_any(naming.host, placeholders, COUNT_OF(placeholders)))
        return naming;
    nothing.adapter =
        matches_any(naming.host, devices, COUNT_OF(devices)) ? naming.host : naming.adapter;
    return nothing;
}

struct naming naming_of_map_entry(const char *name)
{
    bool is_bare_host = !strchr(name, ' ') && fnmatch("mlx[45]_*", name, FNM_CASEFOLD);

    return is_bare_host ? naming_of_words(name) : naming_of_description(name);
}
