#include "am/live/follow.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "am/live/change.h"
#include "common/clock.h"
#include "common/log.h"

enum {
    SETTLE_MS = 300,
    /* A fabric that never comes to rest is looked at no more than one that does. */
    MOST_UNSETTLED_LOOKS = 4,
};

struct look_waiter {
    struct call *call;
    bool is_served; /* by the looks under way, which began after it came */
    struct look_waiter *prev, *next;
};

static struct core *core_of(const struct follower *follower)
{
    return follower->daemon->host.core;
}

static void tell_detail(const char *verb, const char *item)
{
    log_debug("fabric: %s %s", verb, item);
}

static void tell_change(struct follower *follower, const struct fabric *before,
                        const struct fabric *after, const char *when)
{
    unsigned newly_held = follower->newly_held;
    struct buffer summary = {0};

    fabric_describe_change(before, after, &summary, tell_detail);
    if (newly_held)
        buffer_printf(&summary, "%s%u flapping cable%s held out until up for %" PRId64 " s",
                      summary.length ? "; " : "", newly_held, newly_held > 1 ? "s are" : " is",
                      follower->daemon->settings->link_hold_time);
    if (summary.length || summary.failed) {
        follower->changes++;
        core_event(core_of(follower), "fabric", "the fabric changed%s: %s", when,
                   buffer_text(&summary));
    }
    follower->newly_held = 0;
    buffer_free(&summary);
}

static void note_cables(struct follower *follower, const struct look *look)
{
    if (look->out_of_sight && !follower->out_of_sight)
        core_event(core_of(follower), "fabric",
                   "most of the fabric is out of sight: its %u cables there are kept for %" PRId64
                   " s (fabric_loss_grace)",
                   look->out_of_sight, follower->daemon->settings->fabric_loss_grace);
    follower->out_of_sight = look->out_of_sight;
    follower->held_out = look->held_out;
    follower->confirmed_at = clock_steady_ms();
}

static int give_pkeys(const struct follower *follower, struct look *look, struct error *error)
{
    struct tenancy *tenancy = core_of(follower)->tenancy;

    if (look->has_pkeys && tenancy && tenancy_replace(tenancy, PKEYS_FROM_FABRIC, &look->pkeys) < 0)
        return fail_memory(error);
    return 0;
}

static int adopt(struct follower *follower, struct look *look, struct error *error)
{
    struct daemon *daemon = follower->daemon;

    if (look->fabric || follower->newly_held)
        tell_change(follower, daemon->fabric, look->fabric ? look->fabric : daemon->fabric, "");
    if (look->fabric) {
        struct fabric *old = daemon->fabric;
        if (core_set_fabric(core_of(follower), look->fabric, error) < 0)
            return -1;
        daemon->fabric = look->fabric;
        look->fabric = NULL;
        fabric_free(old);
    }
    if (!look->is_unsettled)
        note_cables(follower, look);
    return give_pkeys(follower, look, error);
}

/* Each kind of failure is told once, and so is its end. */
static void note_outcome(struct follower *follower)
{
    const char *failure = follower->result < 0 ? follower->error.text : "";

    if (*failure && strcmp(failure, follower->failure.text))
        log_warning("keeping the fabric as it was: %s", failure);
    else if (!*failure && *follower->failure.text)
        log_info("the fabric can be read again");
    error_format(&follower->failure, "%s", failure);
    if (follower->save_result < 0 && !follower->cannot_save)
        log_warning("%s", follower->save_error.text);
    follower->cannot_save = follower->save_result < 0;
}

static void answer_waiters(struct follower *follower)
{
    for (;;) {
        struct look_waiter *waiter = follower->waiters;
        if (!waiter || !waiter->is_served)
            return;
        struct call *call = waiter->call;
        follower_cancel_call(follower, call);
        if (*follower->failure.text)
            call_fail(call, "failed", "%s", follower->failure.text);
        else
            call_reply(call, fabric_report(core_of(follower)->fabric));
    }
}

static void look_after(struct follower *follower, int64_t ms)
{
    struct timeval delay = timeval_of_ms(ms);

    evtimer_add(follower->timer, &delay);
}

static void look(struct task *task)
{
    struct follower *follower = CONTAINER_OF(task, struct follower, task);

    follower->result =
        source_look(follower->source, follower->cancel_fd, &follower->look, &follower->error);
    follower->save_result = source_save(follower->source, &follower->save_error);
}

/* A change seldom shows whole in the look that first meets it, and is to be told only once. */
static bool is_settled(const struct follower *follower)
{
    const struct look *look = &follower->look;
    bool is_first_sight =
        look->fabric && !follower->unsettled_looks && !follower->daemon->settings->topology_file;

    return follower->result < 0 || follower->unsettled_looks == MOST_UNSETTLED_LOOKS ||
           (!look->is_unsettled && !is_first_sight);
}

static void looked(struct task *task)
{
    struct follower *follower = CONTAINER_OF(task, struct follower, task);
    int64_t interval = follower->daemon->settings->fabric_update_interval;
    bool settled = is_settled(follower);

    follower->looks++;
    follower->is_looking = false;
    follower->newly_held += follower->look.newly_held;
    if (settled && follower->result == 0)
        follower->result = adopt(follower, &follower->look, &follower->error);
    if (follower->look.fabric)
        source_repeat(follower->source);
    look_free(&follower->look);
    follower->unsettled_looks = settled ? 0 : follower->unsettled_looks + 1;
    if (!settled) {
        look_after(follower, SETTLE_MS);
        return;
    }
    note_outcome(follower);
    answer_waiters(follower);
    if (follower->waiters || interval)
        look_after(follower, follower->waiters ? 0 : 1000 * interval);
}

static void begin_look(evutil_socket_t fd, short events, void *argument)
{
    struct follower *follower = argument;

    (void)fd, (void)events;
    for (struct look_waiter *waiter = follower->waiters; waiter; waiter = waiter->next)
        waiter->is_served = true;
    follower->is_looking = true;
    follower->task = (struct task){.work = look, .done = looked};
    worker_submit(follower->worker, &follower->task);
}

int follower_open(struct follower *follower, struct daemon *daemon, struct beginning *beginning,
                  struct error *error)
{
    follower->daemon = daemon;
    follower->source = beginning->source;
    beginning->source = NULL;
    follower->look = beginning->look;
    beginning->look = (struct look){0};
    if (!(follower->timer = evtimer_new(daemon->base, begin_look, follower)))
        return fail_memory(error);
    return give_pkeys(follower, &follower->look, error);
}

void follower_start(struct follower *follower, struct worker *worker, int cancel_fd,
                    const struct fabric *previous)
{
    int64_t interval = follower->daemon->settings->fabric_update_interval;

    follower->worker = worker;
    follower->cancel_fd = cancel_fd;
    if (previous)
        tell_change(follower, previous, follower->daemon->fabric, " while sharp_am was down");
    note_cables(follower, &follower->look);
    look_free(&follower->look);
    if (interval)
        look_after(follower, 1000 * interval);
    follower->save_result = source_save(follower->source, &follower->save_error);
    note_outcome(follower);
}

int follower_refresh(struct follower *follower, struct call *call, struct error *error)
{
    struct look_waiter *waiter = calloc(1, sizeof *waiter);

    if (!waiter)
        return fail_memory(error);
    waiter->call = call;
    DL_APPEND(follower->waiters, waiter);
    if (!follower->is_looking && !follower->unsettled_looks)
        look_after(follower, 0);
    return 0;
}

void follower_cancel_call(struct follower *follower, struct call *call)
{
    struct look_waiter *waiter;

    DL_SEARCH_SCALAR(follower->waiters, waiter, call, call);
    if (waiter) {
        DL_DELETE(follower->waiters, waiter);
        free(waiter);
    }
}

json_object *follower_report(const struct follower *follower)
{
    json_object *report = json_object_new_object();

    json_put_text(report, "source",
                  follower->daemon->settings->topology_file ? "file" : "discovery");
    json_put_int(report, "age", (clock_steady_ms() - follower->confirmed_at) / 1000);
    json_put_int(report, "looks", follower->looks);
    json_put_int(report, "changes", follower->changes);
    json_put_int(report, "cables_held_out", follower->held_out);
    json_put_int(report, "cables_out_of_sight", follower->out_of_sight);
    json_put_text(report, "error", *follower->failure.text ? follower->failure.text : NULL);
    return report;
}

void follower_close(struct follower *follower)
{
    while (follower->waiters)
        follower_cancel_call(follower, follower->waiters->call);
    if (follower->timer)
        event_free(follower->timer);
    look_free(&follower->look);
    source_close(follower->source);
}
