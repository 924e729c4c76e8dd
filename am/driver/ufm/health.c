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

void health_note_down(struct ufm *ufm, const char *text, const char *detail)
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

void health_note_up(struct ufm *ufm)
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
        health_note_down(ufm, reply->problem.text, "");
}

enum ufm_flow ufm_flow_in_use(const struct ufm *ufm)
{
    if (ufm->settings->ufm_flow != FLOW_AUTO)
        return (enum ufm_flow)ufm->settings->ufm_flow;
    return *ufm->takes_no_reservations.text ? FLOW_PKEY : FLOW_RESERVATION;
}

void health_note_no_reservations(struct ufm *ufm, const char *sign)
{
    if (!*ufm->takes_no_reservations.text)
        core_event(ufm->driver.core, "ufm", "%s%s", sign,
                   ufm->settings->ufm_flow == FLOW_AUTO ? "; jobs get PKeys from now on" : "");
    error_format(&ufm->takes_no_reservations, "%s", sign);
    ufm->pkeys_until = clock_steady_ms() + UFM_FLOW_RETRY_MS;
}

static json_object *cluster_prefixes_json(const struct ufm *ufm)
{
    json_object *prefixes = json_object_new_object();
    const struct cluster *cluster = NULL;
    char prefix[UFM_MAX_PREFIX + 1];

    while ((cluster = core_next_cluster(ufm->driver.core, cluster))) {
        ufm_prefix_derive(prefix, ufm->settings->ufm_id_prefix, cluster->name, cluster->controller);
        json_put(prefixes, cluster->name, json_new_text(prefix));
    }
    return prefixes;
}

void health_report(struct driver *self, json_object *status)
{
    const struct ufm *ufm = CONTAINER_OF(self, struct ufm, driver);
    json_object *report = json_object_new_object();
    int64_t unmended = 0;

    for (const struct ufm_claim *claim = ufm->claims; claim; claim = claim->next)
        unmended += claim_is_live(claim) && claim->failed_serial;
    json_put_text(report, "url", ufm_http_url(ufm->http));
    json_put_text(report, "flow", ufm_flow_in_use(ufm) == FLOW_PKEY ? "pkey" : "reservation");
    json_put_bool(report, "flow_is_auto", ufm->settings->ufm_flow == FLOW_AUTO);
    json_put_bool(report, "has_pkey_pool", ufm->pool.first != 0);
    if (*ufm->takes_no_reservations.text)
        json_put_text(report, "takes_no_reservations", ufm->takes_no_reservations.text);
    json_put_text(report, "id_prefix", ufm->prefix);
    json_put(report, "cluster_prefixes", cluster_prefixes_json(ufm));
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
