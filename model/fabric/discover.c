#include "model/fabric/discover.h"

#include <errno.h>
#include <string.h>
#include <sys/wait.h>

#include "common/child.h"
#include "common/number.h"
#include "common/textfile.h"
#include "model/fabric/survey.h"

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

int survey_discover(const struct settings *settings, bool with_pkeys, int cancel_fd,
                    struct survey *survey, struct error *error)
{
    struct helper_call call = {.words = {"scan", "0"},
                               .timeout_ms = 1000 * settings->discovery_timeout,
                               .cancel_fd = cancel_fd};
    struct buffer text = {0};
    uint64_t guid;

    if (helper_port_guid(settings, &guid, error) < 0)
        return -1;
    if (settings->ib_port_guid)
        call.words[1] = settings->ib_port_guid;
    if (with_pkeys)
        call.words[2] = "pkeys";
    int result = helper_run(settings, &call, &text, error);
    if (result == 0)
        result = survey_read(survey, buffer_text(&text), text.length, error);
    buffer_free(&text);
    return result;
}

struct fabric *fabric_discover(const struct settings *settings, struct error *error)
{
    struct survey survey = {.builder.source = DISCOVERED};
    struct fabric *fabric = NULL;

    if (survey_discover(settings, false, -1, &survey, error) == 0)
        fabric = builder_finish(&survey.builder, settings, error);
    survey_free(&survey);
    return fabric;
}
