#include "am/live/announce.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "am/loop/timer.h"
#include "common/log.h"
#include "common/number.h"
#include "common/rdma/node.h"
#include "common/textfile.h"
#include "model/fabric/discover.h"
#include "model/fabric/scan.h"

enum {
    HELPER_TIMEOUT_MS = 5000,
    WITHDRAW_TIMEOUT_MS = 3000,
    GUID_TEXT_SIZE = 19,
};

static int own_address(const struct am_settings *settings, char *address, struct error *error)
{
    const char *host = settings->smx_sock_address;
    char name[256] = "", text[sizeof name + 16];

    if (!host || !strcmp(host, "0.0.0.0") || !strcmp(host, "::")) {
        gethostname(name, sizeof name - 1);
        host = name;
    }
    snprintf(text, sizeof text, strchr(host, ':') ? "[%s]:%d" : "%s:%d", host,
             (int)settings->smx_sock_port);
    const char *chosen = settings->service_address ? settings->service_address : text;
    if (service_address_read(chosen, strlen(chosen) + 1, address, error) < 0)
        return fail(error, "service_address cannot be \"%.100s\": %s", chosen, error->text);
    return 0;
}

int announcer_check(const struct am_settings *settings, struct error *error)
{
    return settings->service_address ? own_address(settings, (char[SERVICE_ADDRESS_SIZE]){0}, error)
                                     : 0;
}

/* A failure is told when it is new. Not having the hardware is no cause for a warning. */
static void note_failure(struct error *last, const char *what, const char *failure,
                         bool is_expected)
{
    if (strcmp(last->text, failure))
        log_line(is_expected ? LEVEL_DEBUG : LEVEL_WARNING, "the service record is not %s: %s",
                 what, failure);
    error_format(last, "%s", failure);
}

static void answer(evutil_socket_t fd, short events, void *argument)
{
    struct announcer *announcer = argument;

    (void)fd, (void)events;
    announcer->answers += cm_server_answer(announcer->server);
}

static void open_server(struct announcer *announcer)
{
    static const int families[] = {
        [FAMILY_AUTO] = AF_UNSPEC, [FAMILY_IPV4] = AF_INET, [FAMILY_IPV6] = AF_INET6};
    const struct am_settings *settings = core_am_settings(announcer->core);

    announcer->round.server = cm_server_open(
        settings->smx_sock_address, families[settings->smx_sock_addr_family],
        (unsigned)settings->smx_sock_port, announcer->address, &announcer->round.server_error);
}

static void serve(struct announcer *announcer)
{
    struct cm_server *server = announcer->round.server;

    announcer->round.server = NULL;
    if (!server) {
        note_failure(&announcer->server_failure, "served over rdmacm",
                     announcer->round.server_error.text, !rdma_node_has_device());
        return;
    }
    announcer->asked =
        event_new(announcer->base, cm_server_fd(server), EV_READ | EV_PERSIST, answer, announcer);
    if (!announcer->asked) {
        cm_server_close(server);
        return;
    }
    event_add(announcer->asked, NULL);
    announcer->server = server;
    log_info("serving the service record for %s over rdmacm", announcer->address);
}

static void talk(struct task *task)
{
    struct announcer *announcer = CONTAINER_OF(task, struct announcer, task);
    const struct am_settings *settings = core_am_settings(announcer->core);
    char guid[GUID_TEXT_SIZE], lease[24];
    struct helper_call call = {
        {"register", guid, announcer->address, lease}, HELPER_TIMEOUT_MS, announcer->cancel_fd};

    snprintf(guid, sizeof guid, GUID_FORMAT, announcer->round.port_guid);
    snprintf(lease, sizeof lease, "%" PRId64, settings->service_lease);
    if (!announcer->round.port_guid)
        call = (struct helper_call){{"ports"}, HELPER_TIMEOUT_MS, announcer->cancel_fd};
    if (announcer->round.wants_server)
        open_server(announcer);
    if (settings->sa_sr_enable)
        announcer->round.result =
            helper_run(&settings->model, &call, &announcer->round.output, &announcer->round.error);
}

/* With a file, this host may be on some other fabric, which is to be left alone. */
static void choose_port(struct announcer *announcer, char *ports)
{
    const struct fabric *fabric = core_fabric(announcer->core);
    uint64_t guid;

    for (char *line; (line = strsep(&ports, "\n"));) {
        if (scan_hex(&line, &guid) && strstr(line, " active") &&
            (fabric_find_adapter(fabric, guid) != FABRIC_NONE ||
             fabric_find_switch(fabric, guid) != FABRIC_NONE)) {
            announcer->port_guid = guid;
            return;
        }
    }
    note_failure(&announcer->sa_failure, "registered",
                 "no active port of this host is in the fabric",
                 core_am_settings(announcer->core)->model.topology_file != NULL);
}

static void registered(struct announcer *announcer, char *output)
{
    int64_t lid = 0;

    if (output)
        number_parse(text_trim(output), 0, UINT16_MAX, &lid);
    if (announcer->manager_lid && lid != announcer->manager_lid)
        core_event(announcer->core, "fabric",
                   "the subnet manager is now at LID %" PRId64
                   ": the service record is registered there",
                   lid);
    else if (!announcer->manager_lid || *announcer->sa_failure.text)
        log_info("the service record for %s is registered with the subnet manager at LID %" PRId64,
                 announcer->address, lid);
    announcer->manager_lid = lid;
    announcer->sa_failure.text[0] = '\0';
}

/* Registering again both renews the lease and tells a new master, which has no records. */
static int64_t renewal_ms(const struct announcer *announcer)
{
    const struct am_settings *settings = core_am_settings(announcer->core);
    int64_t lease_ms = 1000 * settings->service_lease,
            look_ms = 1000 * settings->fabric_update_interval;

    if (!announcer->registered_guid && settings->model.topology_file) /* maybe there is no fabric */
        return lease_ms;
    return look_ms && look_ms < lease_ms / 3 ? look_ms : lease_ms / 3;
}

static void take_outcome(struct announcer *announcer)
{
    const struct am_settings *settings = core_am_settings(announcer->core);
    uint64_t guid = announcer->round.port_guid;

    if (announcer->round.result < 0) {
        note_failure(&announcer->sa_failure, "registered", announcer->round.error.text,
                     !guid && settings->model.topology_file);
        helper_port_guid(&settings->model, &announcer->port_guid, NULL);
    } else if (guid) {
        registered(announcer, announcer->round.output.data);
    } else {
        choose_port(announcer, announcer->round.output.data);
    }
}

static void talked(struct task *task)
{
    struct announcer *announcer = CONTAINER_OF(task, struct announcer, task);

    if (announcer->round.wants_server)
        serve(announcer);
    if (core_am_settings(announcer->core)->sa_sr_enable)
        take_outcome(announcer);
    buffer_free(&announcer->round.output);
    bool found_port = !announcer->round.port_guid && announcer->port_guid;
    struct timeval delay = timeval_of_ms(found_port ? 0 : renewal_ms(announcer));
    evtimer_add(announcer->timer, &delay);
}

static bool lacks_server(const struct announcer *announcer)
{
    return core_am_settings(announcer->core)->rdma_sr_enable && !announcer->server;
}

static void begin_round(evutil_socket_t fd, short events, void *argument)
{
    struct announcer *announcer = argument;

    (void)fd, (void)events;
    announcer->round.port_guid = announcer->port_guid;
    announcer->round.wants_server = lacks_server(announcer);
    /* From here on the SA may have it, whatever we hear. */
    if (announcer->port_guid && core_am_settings(announcer->core)->sa_sr_enable)
        announcer->registered_guid = announcer->port_guid;
    announcer->task = (struct task){.work = talk, .done = talked};
    worker_submit(announcer->worker, &announcer->task);
}

int announcer_start(struct announcer *announcer, struct event_base *base, struct core *core,
                    struct worker *worker, int cancel_fd, struct error *error)
{
    const struct am_settings *settings = core_am_settings(core);
    struct error cause;

    *announcer = (struct announcer){base, core, worker, .cancel_fd = cancel_fd};
    if (announcer_check(settings, error) < 0 ||
        helper_port_guid(&settings->model, &announcer->port_guid, error) < 0)
        return -1;
    if (!settings->smx_sock_port || (!settings->sa_sr_enable && !settings->rdma_sr_enable))
        return 0;
    if (own_address(settings, announcer->address, &cause) < 0) {
        log_warning("there is no service record: %s", cause.text);
        return 0;
    }
    if (!(announcer->timer = evtimer_new(base, begin_round, announcer)))
        return fail_memory(error);
    if (lacks_server(announcer)) {
        open_server(announcer);
        serve(announcer);
    }
    begin_round(-1, 0, announcer);
    return 0;
}

json_object *announcer_report(const struct announcer *announcer)
{
    bool is_registered = announcer->manager_lid && !*announcer->sa_failure.text;
    json_object *report = json_object_new_object();

    json_put_text(report, "name", SERVICE_NAME);
    json_put_text(report, "address", *announcer->address ? announcer->address : NULL);
    json_put_bool(report, "registered", is_registered);
    if (is_registered)
        json_put_int(report, "manager_lid", announcer->manager_lid);
    else if (*announcer->sa_failure.text)
        json_put_text(report, "sa_error", announcer->sa_failure.text);
    json_put_bool(report, "rdmacm", announcer->server != NULL);
    if (announcer->server)
        json_put_int(report, "rdmacm_answers", announcer->answers);
    else if (*announcer->server_failure.text)
        json_put_text(report, "rdmacm_error", announcer->server_failure.text);
    return report;
}

static void withdraw(const struct announcer *announcer)
{
    char guid[GUID_TEXT_SIZE];
    struct buffer output = {0};
    struct error error;

    snprintf(guid, sizeof guid, GUID_FORMAT, announcer->registered_guid);
    if (helper_run(&core_am_settings(announcer->core)->model,
                   &(struct helper_call){{"withdraw", guid}, WITHDRAW_TIMEOUT_MS, -1}, &output,
                   &error) < 0)
        log_warning("the service record stays until its lease ends: %s", error.text);
    buffer_free(&output);
}

void announcer_close(struct announcer *announcer)
{
    if (announcer->registered_guid)
        withdraw(announcer);
    if (announcer->timer)
        event_free(announcer->timer);
    if (announcer->asked)
        event_free(announcer->asked);
    cm_server_close(announcer->server);
    cm_server_close(announcer->round.server);
    buffer_free(&announcer->round.output);
}
