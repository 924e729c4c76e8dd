#include "am/live/live.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "am/live/announce.h"
#include "am/live/change.h"
#include "am/live/source.h"
#include "am/loop/timer.h"
#include "common/clock.h"
#include "common/log.h"
#include "model/fabric/usual_rails.h"

enum {
    THREADS = 2, /* so that a long discovery does not cost the service record its lease */
    SETTLE_MS = 300,
    /* A fabric that never comes to rest is looked at no more than one that does. */
    MOST_UNSETTLED_LOOKS = 4,
};

struct live {
    const struct am_settings *settings;
    struct event_base *base;
    struct core *core;
    struct fabric *fabric;
    struct fabric *previous; /* as the last daemon knew it, until the start; may be NULL */
    struct source *source;
    struct announcer announcer;
    struct worker *worker;
    int cancel_fd;
    struct event *timer;
    struct task task;
    bool is_looking;
    /* The worker's, while it is looking. */
    struct look look;
    int result, save_result;
    struct error error, save_error;
    /* The loop's. */
    struct error failure; /* of the last look; "" if none */
    struct source_state source_state;
    bool cannot_save;
    unsigned out_of_sight, held_out, newly_held, unsettled_looks;
    int64_t looks, changes, confirmed_at;
    struct completion *await_next_look, *await_this_look;
};

static void tell_detail(const char *verb, const char *item)
{
    log_debug("fabric: %s %s", verb, item);
}

static void tell_change(struct live *live, const struct fabric *before, const struct fabric *after,
                        const char *when)
{
    unsigned newly_held = live->newly_held;
    struct buffer summary = {0};

    fabric_describe_change(before, after, &summary, tell_detail);
    if (newly_held)
        buffer_printf(&summary, "%s%u flapping cable%s held out until up for %" PRId64 " s",
                      summary.length ? "; " : "", newly_held, newly_held > 1 ? "s are" : " is",
                      live->settings->link_hold_time);
    if (summary.length || summary.failed) {
        live->changes++;
        core_event(live->core, "fabric", "the fabric changed%s: %s", when, buffer_text(&summary));
    }
    live->newly_held = 0;
    buffer_free(&summary);
}

static void note_cables(struct live *live, const struct look *look)
{
    if (look->out_of_sight && !live->out_of_sight)
        core_event(live->core, "fabric",
                   "most of the fabric is out of sight: its %u cables there are kept for %" PRId64
                   " s (fabric_loss_grace)",
                   look->out_of_sight, live->settings->fabric_loss_grace);
    live->out_of_sight = look->out_of_sight;
    live->held_out = look->held_out;
    live->confirmed_at = clock_steady_ms();
}

static int give_pkeys(const struct live *live, struct look *look, struct error *error)
{
    return look->has_pkeys ? core_set_pkeys(live->core, PKEYS_FROM_FABRIC, &look->pkeys, error) : 0;
}

static int adopt(struct live *live, struct look *look, struct error *error)
{
    if (look->fabric || live->newly_held)
        tell_change(live, live->fabric, look->fabric ? look->fabric : live->fabric, "");
    if (look->fabric) {
        struct fabric *old = live->fabric;
        usual_rails_inherit(look->fabric, old);
        if (core_set_fabric(live->core, look->fabric, error) < 0)
            return -1;
        live->fabric = look->fabric;
        look->fabric = NULL;
        fabric_free(old);
    }
    if (!look->is_unsettled)
        note_cables(live, look);
    return give_pkeys(live, look, error);
}

/* Each kind of failure is told once, and so is its end. */
static void note_outcome(struct live *live)
{
    const char *failure = live->result < 0 ? live->error.text : "";

    source_get_state(live->source, &live->source_state);
    if (*failure && strcmp(failure, live->failure.text))
        log_warning("keeping the fabric as it was: %s", failure);
    else if (!*failure && *live->failure.text)
        log_info("the fabric can be read again");
    error_format(&live->failure, "%s", failure);
    if (live->save_result < 0 && !live->cannot_save)
        log_warning("%s", live->save_error.text);
    live->cannot_save = live->save_result < 0;
}

static void look_after(struct live *live, int64_t ms)
{
    struct timeval delay = timeval_of_ms(ms);

    evtimer_add(live->timer, &delay);
}

static void look(struct task *task)
{
    struct live *live = CONTAINER_OF(task, struct live, task);

    live->result = source_look(live->source, live->cancel_fd, &live->look, &live->error);
    live->save_result = source_save(live->source, &live->save_error);
    source_compact(live->source);
}

/* A change seldom shows whole in the look that first meets it, and is to be told only once. */
static bool is_settled(const struct live *live)
{
    const struct look *look = &live->look;
    bool is_first_sight =
        look->fabric && !live->unsettled_looks && !live->settings->model.topology_file;

    return live->result < 0 || live->unsettled_looks == MOST_UNSETTLED_LOOKS ||
           (!look->is_unsettled && !is_first_sight);
}

static void looked(struct task *task)
{
    struct live *live = CONTAINER_OF(task, struct live, task);
    int64_t interval = live->settings->fabric_update_interval;
    bool settled = is_settled(live);

    live->looks++;
    live->is_looking = false;
    live->newly_held += live->look.newly_held;
    if (settled && live->result == 0)
        live->result = adopt(live, &live->look, &live->error);
    if (live->look.fabric)
        source_repeat(live->source);
    look_free(&live->look);
    live->unsettled_looks = settled ? 0 : live->unsettled_looks + 1;
    if (!settled) {
        look_after(live, SETTLE_MS);
        return;
    }
    note_outcome(live);
    completions_finish(&live->await_this_look, *live->failure.text ? &live->failure : NULL);
    if (live->await_next_look || interval)
        look_after(live, live->await_next_look ? 0 : 1000 * interval);
}

static void begin_look(evutil_socket_t fd, short events, void *argument)
{
    struct live *live = argument;

    (void)fd, (void)events;
    completions_move(&live->await_next_look, &live->await_this_look);
    live->is_looking = true;
    live->task = (struct task){.work = look, .done = looked};
    worker_submit(live->worker, &live->task);
}

struct live *live_open(const struct am_settings *settings, struct error *error)
{
    struct live *live = calloc(1, sizeof *live);

    if (!live) {
        error_format(error, "out of memory");
        return NULL;
    }
    live->settings = settings;
    live->cancel_fd = -1;
    if (!(live->source = source_open(settings, &live->look, &live->previous, error))) {
        live_close(live);
        return NULL;
    }
    live->fabric = live->look.fabric;
    live->look.fabric = NULL;
    return live;
}

const struct fabric *live_fabric(const struct live *live)
{
    return live->fabric;
}

int live_attach(struct live *live, struct event_base *base, struct core *core, struct error *error)
{
    live->base = base;
    live->core = core;
    if ((live->cancel_fd = eventfd(0, EFD_CLOEXEC)) < 0)
        return fail(error, "cannot make a descriptor: %s", strerror(errno));
    if (!(live->timer = evtimer_new(base, begin_look, live)))
        return fail_memory(error);
    return give_pkeys(live, &live->look, error);
}

const char *live_source_choice(struct live *live)
{
    source_get_state(live->source, &live->source_state);
    return live->source_state.choice;
}

int live_start(struct live *live, struct error *error)
{
    if (!(live->worker = worker_start(live->base, THREADS, error)))
        return -1;
    log_info("%s", live_source_choice(live));
    if (live->previous)
        tell_change(live, live->previous, live->fabric, " while sharp_am was down");
    fabric_free(live->previous);
    live->previous = NULL;
    note_cables(live, &live->look);
    look_free(&live->look);
    if (live->settings->fabric_update_interval)
        look_after(live, 1000 * live->settings->fabric_update_interval);
    live->save_result = source_save(live->source, &live->save_error);
    source_compact(live->source);
    note_outcome(live);
    return announcer_start(&live->announcer, live->base, live->core, live->worker, live->cancel_fd,
                           error);
}

void live_refresh(struct live *live, struct completion *completion)
{
    completion_join(completion, &live->await_next_look);
    if (!live->is_looking && !live->unsettled_looks)
        look_after(live, 0);
}

static json_object *source_json(const struct live *live)
{
    json_object *report = json_object_new_object();

    source_state_report(&live->source_state, (clock_steady_ms() - live->confirmed_at) / 1000,
                        report);
    json_put_int(report, "looks", live->looks);
    json_put_int(report, "changes", live->changes);
    json_put_int(report, "cables_held_out", live->held_out);
    json_put_int(report, "cables_out_of_sight", live->out_of_sight);
    json_put_text(report, "error", *live->failure.text ? live->failure.text : NULL);
    return report;
}

void live_add_status(const struct live *live, json_object *status)
{
    json_put(status, "fabric_source", source_json(live));
    json_put(status, "service_record", announcer_report(&live->announcer));
}

void live_stop(struct live *live)
{
    if (!live)
        return;
    if (live->worker)
        eventfd_write(live->cancel_fd, 1);
    worker_stop(live->worker);
    announcer_close(&live->announcer);
}

void live_close(struct live *live)
{
    if (!live)
        return;
    if (live->timer)
        event_free(live->timer);
    if (live->cancel_fd >= 0)
        close(live->cancel_fd);
    look_free(&live->look);
    source_close(live->source);
    fabric_free(live->previous);
    fabric_free(live->fabric);
    free(live);
}

int live_check(const struct am_settings *settings, struct error *error)
{
    return announcer_check(settings, error);
}
