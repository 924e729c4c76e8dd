/* Keeps the nodes holding exactly the trees of the grants. */
#include <stdlib.h>

#include "am/driver/soft/private.h"
#include "common/log.h"

static void fail_grant(struct soft_grant *grant, const char *text)
{
    if (!grant->failed)
        error_format(&grant->failure, "%s", text);
    grant->failed = true;
}

static void finish(evutil_socket_t fd, short events, void *argument)
{
    struct soft_grant *grant = argument;
    struct error failure = grant->failure;
    done_fn done = grant->done;

    (void)fd;
    (void)events;
    grant->done = NULL;
    if (grant->silent) {
        error_format(&failure, "sharp_an at %s does not answer%s", grant->silent->endpoint.text,
                     soft_silence_hint(grant->soft));
        grant->shared->try_elsewhere = soft_set_aside(grant->soft, grant->silent);
    }
    done(grant->context, grant->silent || grant->failed ? &failure : NULL);
}

static struct soft_grant *grant_add(struct soft *soft, struct driver_grant *shared)
{
    struct soft_grant *grant = calloc(1, sizeof *grant);

    if (!grant || !(grant->finish = event_new(soft->base, -1, 0, finish, grant))) {
        free(grant);
        return NULL;
    }
    grant->soft = soft;
    grant->shared = shared;
    shared->driver_data = grant;
    DL_APPEND(soft->grants, grant);
    return grant;
}

static void grant_free(struct soft_grant *grant)
{
    for (size_t i = 0; i < grant->soft->channel_count; i++)
        channel_disown(&grant->soft->channels[i], grant);
    DL_DELETE(grant->soft->grants, grant);
    parts_free(&grant->parts);
    event_free(grant->finish);
    free(grant);
}

/* A process that has no session will be told everything when it gets one. */
static void tell(struct soft_grant *grant, struct channel *channel, json_object *operation)
{
    if (channel->session)
        channel_queue(channel, operation, grant, false);
}

static void ask(struct soft_grant *grant, struct channel *channel, json_object *operation)
{
    if (channel_queue(channel, operation, grant, true) < 0)
        fail_grant(grant, "sharp_am is out of memory");
    else
        grant->awaited++;
}

static void begin(struct soft_grant *grant, done_fn done, void *context)
{
    grant->done = done;
    grant->context = context;
    grant->failed = false;
    grant->silent = NULL;
}

static void finish_if_answered(struct soft_grant *grant)
{
    if (grant->awaited == 0)
        event_active(grant->finish, 0, 0);
}

void grants_end_operation(struct channel *channel, const struct operation_item *item,
                          const char *refusal)
{
    struct soft_grant *grant = item->owner;

    if (!grant)
        return;
    if (item->awaited) {
        if (refusal)
            fail_grant(grant, refusal);
        if (channel->silent && grant->wanted)
            grant->silent = channel;
        grant->awaited--;
        finish_if_answered(grant);
    } else if (refusal) {
        /* The first refusal may come from an orphan that is about to be swept. */
        if (grant->mended && !grant->complained)
            log_warning("grant %s: will keep trying: %s", grant->shared->id, refusal);
        grant->complained |= grant->mended;
        grant->unfaithful = true;
    }
}

/* A tree that is set again stays as it is, with its groups; then the rest are orphans. */
void grants_begin_session(struct channel *channel)
{
    struct soft *soft = channel->context;
    json_object *sweep = json_object_new_object();

    for (struct soft_grant *grant = soft->grants; grant; grant = grant->next)
        for (size_t i = 0; grant->wanted && i < grant->parts.count; i++)
            if (grant->parts.items[i].channel == channel)
                tell(grant, channel, grant->parts.items[i].set);
    json_put_text(sweep, "op", "sweep");
    if (channel->session)
        channel_queue(channel, sweep, NULL, false);
    json_object_put(sweep);
}

struct late_answer {
    done_fn done;
    void *context;
    const char *text;
};

static void give_answer(evutil_socket_t fd, short events, void *argument)
{
    struct late_answer call = *(struct late_answer *)argument;
    struct error failure;

    (void)fd;
    (void)events;
    free(argument);
    error_format(&failure, "%s", call.text ? call.text : "");
    call.done(call.context, call.text ? &failure : NULL);
}

/* For a grant that there was no memory for. With none for this either, the reserve times out. */
static void answer_soon(struct soft *soft, struct late_answer call)
{
    struct late_answer *copy = malloc(sizeof *copy);

    if (copy)
        *copy = call;
    if (!copy || event_base_once(soft->base, -1, EV_TIMEOUT, give_answer, copy, NULL) < 0)
        free(copy);
}

static void install(struct driver *driver, struct driver_grant *shared, done_fn done, void *context)
{
    struct soft *soft = soft_of(driver);
    struct soft_grant *grant = grant_add(soft, shared);

    if (!grant) {
        answer_soon(soft, (struct late_answer){done, context, "sharp_am is out of memory"});
        return;
    }
    begin(grant, done, context);
    grant->wanted = true;
    if (soft->settings->clean_and_exit)
        fail_grant(grant, "sharp_am was started to clean the nodes and exit");
    else if (parts_describe(soft, shared, &grant->parts) < 0)
        fail_grant(grant, "sharp_am is out of memory");
    for (size_t i = 0; i < grant->parts.count; i++)
        ask(grant, grant->parts.items[i].channel, grant->parts.items[i].set);
    finish_if_answered(grant);
}

/* A silent process is not waited for: its next session sweeps the trees away. */
static void remove_grant(struct driver *driver, struct driver_grant *shared, done_fn done,
                         void *context)
{
    struct soft_grant *grant = shared->driver_data;

    if (!grant) {
        answer_soon(soft_of(driver), (struct late_answer){done, context, NULL});
        return;
    }
    begin(grant, done, context);
    grant->wanted = false;
    for (size_t i = 0; i < grant->parts.count; i++) {
        const struct tree_part *part = &grant->parts.items[i];
        (part->channel->silent ? tell : ask)(grant, part->channel, part->drop);
    }
    finish_if_answered(grant);
}

static void update(struct driver *driver, struct driver_grant *shared)
{
    struct soft_grant *grant = shared->driver_data;
    struct part_list fresh;

    if (!grant || !grant->wanted)
        return;
    if ((grant->unfaithful = parts_describe(soft_of(driver), shared, &fresh) < 0))
        return;
    for (size_t i = 0; i < grant->parts.count; i++)
        if (!parts_keep(&fresh, &grant->parts.items[i]))
            tell(grant, grant->parts.items[i].channel, grant->parts.items[i].drop);
    parts_free(&grant->parts);
    grant->parts = fresh;
    for (size_t i = 0; i < fresh.count; i++)
        tell(grant, fresh.items[i].channel, fresh.items[i].set);
}

static void adopt(struct driver *driver, struct driver_grant *shared, bool live)
{
    struct soft_grant *grant = grant_add(soft_of(driver), shared);

    if (!grant) {
        log_error("grant %s: out of memory; its trees will be removed from the nodes", shared->id);
        return;
    }
    grant->wanted = live;
    grant->unfaithful = parts_describe(grant->soft, shared, &grant->parts) < 0;
}

static void forget(struct driver *driver, struct driver_grant *shared)
{
    (void)driver;
    if (shared->driver_data)
        grant_free(shared->driver_data);
    shared->driver_data = NULL;
}

void grants_mend(struct soft *soft)
{
    for (struct soft_grant *grant = soft->grants; grant; grant = grant->next) {
        if (grant->unfaithful && !grant->done) {
            grant->mended = true;
            update(&soft->driver, grant->shared);
        }
    }
}

void grants_bind(struct driver *driver)
{
    driver->install = install;
    driver->remove = remove_grant;
    driver->adopt = adopt;
    driver->update = update;
    driver->forget = forget;
}

void grants_destroy(struct soft *soft)
{
    struct soft_grant *grant, *next;

    DL_FOREACH_SAFE(soft->grants, grant, next) {
        grant_free(grant);
    }
}
