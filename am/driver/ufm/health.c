/* Whether UFM answers: learnt from the calls that are made anyway, and never a reason to skip one.
 */
#include <string.h>

#include "am/driver/ufm/ufm.h"
#include "common/clock.h"
#include "common/log.h"

static void remember(struct ufm *ufm, const char *text)
{
    error_format(&ufm->health.last_error, "%s", text);
    ufm->health.last_error_us = clock_wall_us();
}

void health_note_error(struct ufm *ufm, const char *text, const char *detail)
{
    char line[sizeof ufm->health.logged] = "";

    remember(ufm, text);
    snprintf(line, sizeof line, "%.800s%s%.200s%s", text, *detail ? " (" : "", detail,
             *detail ? ")" : "");
    if (strcmp(text_make_printable(line), ufm->health.logged))
        log_warning("%s", line);
    memcpy(ufm->health.logged, line, sizeof line);
}

static void note_down(struct ufm *ufm, const char *text, const char *detail)
{
    remember(ufm, text);
    if (ufm->health.answers || !ufm->health.known) {
        log_warning("UFM at %s is not available, so jobs are refused until it is: %s%s%s",
                    ufm_http_url(ufm->http), text, *detail ? ": " : "", detail);
        core_event(ufm->driver.core, "ufm", "UFM is down");
        audit_within(ufm, UFM_ALERT_INTERVAL_MS);
    }
    ufm->health.known = true;
    ufm->health.answers = false;
}

static void note_up(struct ufm *ufm)
{
    if (!ufm->health.known) {
        log_info("UFM at %s answers", ufm_http_url(ufm->http));
    } else if (!ufm->health.answers) {
        core_event(ufm->driver.core, "ufm", "UFM answers again");
        ufm->health.logged[0] = '\0';
        audit_within(ufm, 0); /* it may have lost something meanwhile */
    }
    ufm->health.known = ufm->health.answers = true;
}

void health_note_failure(struct ufm *ufm, const struct ufm_reply *reply)
{
    if (reply->status)
        health_note_error(ufm, reply->problem.text, reply->excerpt);
    else
        note_down(ufm, reply->problem.text, "");
}

int ufm_ask_listing(struct ufm *ufm, enum listing_kind kind, ufm_reply_fn done, void *context,
                    struct error *error)
{
    static const struct ufm_request requests[LISTING_KINDS] = {
        {"GET", "/app/sharp/allocate_resources", NULL, "list its reservations"},
        {"GET", "/resources/pkeys?guids_data=true&sharp_state=true", NULL, "list its PKeys"},
    };

    return ufm_http_call(ufm->http, &requests[kind], done, context, error);
}

int ufm_read_listing(struct ufm *ufm, enum listing_kind kind, const struct ufm_reply *reply,
                     struct listing *listing, struct error *error)
{
    if (reply->status == 200 &&
        listing_parse(kind, reply->body, reply->length, listing, error) == 0) {
        note_up(ufm);
        return 0;
    }
    bool may_be_off =
        kind == LISTING_RESERVATIONS && (reply->status == 400 || reply->status == 404);
    if (reply->status != 200)
        error_format(error, "%s%s", reply->problem.text,
                     may_be_off ? "; is its enable_sharp_allocation on?" : "");
    note_down(ufm, error->text, reply->excerpt);
    return -1;
}

void health_report(struct driver *self, json_object *status)
{
    const struct ufm *ufm = CONTAINER_OF(self, struct ufm, driver);
    json_object *report = json_object_new_object();
    int64_t unmended = 0;

    for (const struct ufm_claim *claim = ufm->claims; claim; claim = claim->next)
        unmended += claim_is_live(claim) && claim->failed_serial;
    json_put_text(report, "url", ufm_http_url(ufm->http));
    json_put_text(report, "flow", ufm->settings->ufm_flow == FLOW_PKEY ? "pkey" : "reservation");
    json_put_text(report, "id_prefix", ufm->prefix);
    json_put_bool(report, "answers", ufm->health.answers);
    if (ufm->health.last_error_us) {
        json_put_text(report, "last_error", ufm->health.last_error.text);
        json_put_int(report, "last_error_time", ufm->health.last_error_us / 1000000);
    }
    json_put_int(report, "unmended", unmended);
    json_put_int(report, "restored", ufm->health.restored);
    json_put_int(report, "orphans_removed", ufm->health.orphans_removed);
    json_put(status, "ufm", report);
}
