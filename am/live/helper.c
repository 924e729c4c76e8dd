#include "am/live/helper.h"

#include <errno.h>
#include <string.h>
#include <sys/wait.h>

#include "common/child.h"
#include "common/number.h"
#include "common/textfile.h"

#define COMPLAINT_PREFIX "sharp_discover: "

int helper_port_guid(const struct settings *settings, uint64_t *guid, struct error *error)
{
    *guid = 0;
    if (settings->ib_port_guid && !guid_parse(settings->ib_port_guid, guid))
        return fail(error, "ib_port_guid must be 0 or a GUID, as 0x0002c90300080e85, not \"%.40s\"",
                    settings->ib_port_guid);
    return 0;
}

static int explain_problem(const struct child *child, int problem, struct error *error)
{
    const char *path = child->argv[0];

    if (problem == ETIMEDOUT)
        return fail(error, "%s did not finish within %" PRId64 " s", path,
                    child->timeout_ms / 1000);
    if (problem == ECANCELED)
        return fail(error, "cancelled");
    if (problem == EFBIG)
        return fail(error, "%s printed more than can be kept", path);
#ifndef HAVE_RDMA
    if (problem == ENOENT)
        return fail(error, "this " PACKAGE_NAME " was built without rdma-core");
#endif
    return fail(error, "cannot run %s: %s", path, strerror(problem));
}

/* For a failure, prefers sharp_discover's own message to the warnings of its libraries. */
static int check_status(const struct child *child, int status, struct error *error)
{
    if (WIFSIGNALED(status))
        return fail(error, "%s died of signal %d", child->argv[0], WTERMSIG(status));
    if (WEXITSTATUS(status) == 0)
        return 0;
    char *text = child->errors->length ? text_trim(child->errors->data) : NULL;
    char *own = text ? strstr(text, COMPLAINT_PREFIX) : NULL;
    if (own) {
        own[strcspn(own, "\n")] = '\0';
        return fail(error, "%s", text_make_printable(own + strlen(COMPLAINT_PREFIX)));
    }
    char *last = text && strchr(text, '\n') ? strrchr(text, '\n') + 1 : text;
    return fail(error, "%s failed with status %d%s%.300s", child->argv[0], WEXITSTATUS(status),
                last ? ": " : "", last ? text_make_printable(last) : "");
}

int helper_run(const struct settings *settings, const struct helper_call *call,
               struct buffer *output, struct error *error)
{
    const char *argv[HELPER_MAX_WORDS + 2] = {settings->discovery_helper};
    struct buffer errors = {0};
    const struct child child = {.argv = argv,
                                .timeout_ms = call->timeout_ms,
                                .cancel_fd = call->cancel_fd,
                                .output = output,
                                .errors = &errors};
    int status;

    if (!argv[0])
        return fail(error, "discovery_helper is not set");
    memcpy(argv + 1, call->words, sizeof call->words);
    int problem = child_run(&child, &status);
    int result =
        problem ? explain_problem(&child, problem, error) : check_status(&child, status, error);
    buffer_free(&errors);
    return result;
}
