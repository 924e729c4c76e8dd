/* Which grant to open, and where: from the options, else from the job's environment. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/number.h"
#include "libsharp/grant.h"
#include "libsharp/rdma/find.h"

enum {
    DEFAULT_TIMEOUT_MS = 10000,
    MAX_TIMEOUT_MS = 3600 * 1000,
};

static bool take(char *field, size_t size, const char *given, const char *variable)
{
    const char *value = given ? given : getenv(variable);

    return value && *value && snprintf(field, size, "%s", value) < (int)size;
}

static enum sharp_status explain_no_grant(struct error *error)
{
    const char *verdict = getenv("SHARP_GRANT"), *reason = getenv("SHARP_GRANT_REASON");

    if (!verdict)
        return fail_with(SHARP_ERR_NO_GRANT, error,
                         "this job has no grant: SHARP_GRANT is not set; was it started with "
                         "--sharp? In salloc's own shell, see sharp_cmd env");
    if (strcmp(verdict, "granted"))
        return fail_with(SHARP_ERR_NO_GRANT, error, "this job has no grant: %s: %s", verdict,
                         reason ? reason : "no reason was given");
    return fail_with(SHARP_ERR_INVALID, error,
                     "SHARP_GRANT_ID is missing; in a container, pass the SHARP_ variables in");
}

static enum sharp_status read_timeout(unsigned given, unsigned *timeout_ms, struct error *error)
{
    const char *text = getenv("SHARP_TIMEOUT_MS");
    int64_t number = given ? given : DEFAULT_TIMEOUT_MS;

    if (!given && text && *text && !number_parse(text, 1, MAX_TIMEOUT_MS, &number))
        return fail_with(SHARP_ERR_INVALID, error,
                         "SHARP_TIMEOUT_MS must be from 1 to %d, not \"%s\"", MAX_TIMEOUT_MS, text);
    *timeout_ms = number < MAX_TIMEOUT_MS ? (unsigned)number : MAX_TIMEOUT_MS;
    return SHARP_OK;
}

static bool sa_may_know_address(void)
{
    enum record_source record_source;

    if (record_source_read(&record_source, NULL) < 0 || record_source == RECORD_FROM_DAEMON)
        return false;
    return record_source == RECORD_FROM_SA ||
           ib_ports_list((struct ib_port[IB_MAX_PORTS]){0}, NULL) > 0;
}

enum sharp_status source_read(const struct sharp_options *given, struct grant_source *source,
                              struct error *error)
{
    struct sharp_options options = {0};

    if (given && given->size < sizeof given->size)
        return fail_with(SHARP_ERR_INVALID, error, "set the options' size member");
    if (given)
        memcpy(&options, given, given->size < sizeof options ? given->size : sizeof options);
    if (!take(source->id, sizeof source->id, options.grant, "SHARP_GRANT_ID"))
        return explain_no_grant(error);
    if (!take(source->key, sizeof source->key, options.key, "SHARP_GRANT_KEY"))
        return fail_with(SHARP_ERR_KEY, error,
                         "SHARP_GRANT_KEY is missing or too long; was sharp_am down when this "
                         "node started the job's first step?");
    if (!take(source->address, sizeof source->address, options.address, "SHARP_AM_ADDRESS") &&
        (*source->address || !sa_may_know_address()))
        return fail_with(SHARP_ERR_INVALID, error, "SHARP_AM_ADDRESS is missing or too long");
    if (!take(source->host, sizeof source->host, options.host, "SLURMD_NODENAME") &&
        gethostname(source->host, sizeof source->host - 1) == 0)
        source->host[strcspn(source->host, ".")] = '\0';
    return read_timeout(options.timeout_ms, &source->timeout_ms, error);
}
