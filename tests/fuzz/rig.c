#include "tests/fuzz/rig.h"

/* It would start threads and programs. */
void live_refresh(struct live *live, struct completion *completion)
{
    (void)live;
    completion->done(completion, &(struct error){"there is no fabric to look at"});
}

static void end_call(struct call *call)
{
    REQUIRE(call->request); /* or it is answered twice */
    json_object_put(call->request);
    call->request = NULL;
    call->cancel = NULL;
}

void call_reply(struct call *call, json_object *reply)
{
    REQUIRE(call->access != ACCESS_ANYONE || !json_get(reply, "key", json_type_string));
    fuzz_check_json(reply);
    end_call(call);
}

void call_fail(struct call *call, const char *word, const char *format, ...)
{
    REQUIRE(*word && *format);
    end_call(call);
}

bool call_is_abandoned(const struct call *call)
{
    (void)call;
    return false;
}

int call_socket(const struct call *call)
{
    (void)call;
    return -1;
}

void call_expire_after(struct call *call, int64_t ms)
{
    struct rig *rig = CONTAINER_OF(call->server, struct rig, server);

    CONTAINER_OF(call, struct rig_call, call)->expires_at = rig->now + ms;
}

/* The reply is checked at once, and an empty one stands for it later. */
void call_defer_reply(struct call *call, json_object *reply, int64_t ms)
{
    fuzz_check_json(reply);
    call_expire_after(call, ms);
}

void call_expire(struct call *call)
{
    call->cancel(call);
    end_call(call);
}

static int64_t steady_ms(struct timekeeper *time)
{
    return CONTAINER_OF(time, struct rig, time)->now;
}

static int64_t wall_us(struct timekeeper *time)
{
    return (INT64_C(1700000000000) + steady_ms(time)) * 1000;
}

static void wake_at(struct timekeeper *time, int64_t when)
{
    CONTAINER_OF(time, struct rig, time)->wake_at = when;
}

static bool random_bytes(struct timekeeper *time, void *bytes, size_t count)
{
    memset(bytes, (int)(CONTAINER_OF(time, struct rig, time)->now++ & 0xff), count);
    return true;
}

static void commit(struct store *store, const struct store_row *rows, size_t count, done_fn done,
                   void *context)
{
    struct rig *rig = CONTAINER_OF(store, struct rig, store);

    REQUIRE(!rig->commit.done);
    rig->commit.rows = rows;
    rig->commit.count = count;
    rig->commit.done = done;
    rig->commit.context = context;
}

static void finish_commit(struct rig *rig)
{
    static const struct error full = {"the disk is full"};
    done_fn done = rig->commit.done;

    for (size_t i = 0; i < rig->commit.count && !rig->disk_fails; i++) {
        const struct store_row *row = &rig->commit.rows[i];
        struct buffer key = {0};
        if (!strcmp(row->kind, CHARGE_ROW_KIND))
            continue; /* a store never restores those */
        buffer_printf(&key, "%s %s", row->kind, row->name);
        if (row->value)
            json_put(rig->disk, buffer_text(&key), json_object_new_string(row->value));
        else
            json_object_object_del(rig->disk, buffer_text(&key));
        buffer_free(&key);
    }
    rig->commit.done = NULL;
    done(rig->commit.context, rig->disk_fails ? &full : NULL);
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static bool restore(struct rig *rig)
{
    struct strlist keys = {0};
    struct error error;
    bool sound = true;

    json_object_object_foreach(rig->disk, key, unused) {
        (void)unused;
        REQUIRE(strlist_add(&keys, key) == 0);
    }
    if (keys.count)
        qsort(keys.items, keys.count, sizeof *keys.items, by_text);
    for (size_t i = 0; i < keys.count && sound; i++) {
        const char *value = json_get_text(rig->disk, keys.items[i], "");
        char *name = keys.items[i], *kind = strsep(&name, " ");
        sound = core_restore(rig->core, kind, name, value, &error) == 0;
    }
    strlist_free(&keys);
    return sound;
}

bool rig_open(struct rig *rig, json_object *disk, bool by_pkey)
{
    *rig = (struct rig){
        .driver = {.name = "advisory"},
        .time = {steady_ms, wall_us, wake_at, random_bytes},
        .now = 1000,
        .store = {commit},
        .disk = disk ? disk : json_object_new_object(),
    };
    REQUIRE(am_settings_init(&rig->settings, NULL) == 0);
    REQUIRE(am_settings_assign(&rig->settings, "persistent_dir=/nonexistent", NULL) == 0);
    rig->settings.model.tenant_source = by_pkey ? TENANT_BY_PKEY : TENANT_BY_ACCOUNT;
    rig->core = core_create(&rig->settings, fuzz_small_fabric(), &rig->time, &rig->store,
                            &rig->driver, NULL);
    REQUIRE(rig->core);
    rig->reporter.core = rig->core;
    rig->server = (struct server){.reporter = &rig->reporter, .core = rig->core};
    return restore(rig) && core_start(rig->core, &(struct error){0}) == 0;
}

void rig_pass(struct rig *rig, int64_t ms)
{
    rig->now += ms;
    for (unsigned turns = 0; rig->commit.done || rig->wake_at <= rig->now; turns++) {
        REQUIRE(turns < 10000); /* or the daemon spins */
        if (rig->commit.done)
            finish_commit(rig);
        else
            core_poll(rig->core);
    }
    for (struct rig_call *at = rig->calls; at < rig->calls + RIG_CALLS; at++) {
        if (at->call.request && at->expires_at <= rig->now) {
            at->call.cancel(&at->call);
            end_call(&at->call);
        }
    }
}

static void hang_up(struct call *call)
{
    if (!call->request)
        return;
    REQUIRE(call->cancel); /* or it waits for ever */
    call->cancel(call);
    end_call(call);
}

void rig_hang_up(struct rig *rig)
{
    for (size_t i = 0; i < RIG_CALLS; i++)
        hang_up(&rig->calls[i].call);
}

void rig_request(struct rig *rig, const char *line, enum access access)
{
    if (rig->calls[rig->next_call].call.request)
        rig->next_call = (rig->next_call + 1) % RIG_CALLS;
    struct rig_call *slot = &rig->calls[rig->next_call];
    struct call *call = &slot->call;

    hang_up(call);
    slot->expires_at = INT64_MAX;
    call->server = &rig->server;
    call->server->throttle = (struct throttle){0}; /* it reads the real clock */
    call->access = access;
    call->uid = access == ACCESS_TRUSTED ? 0 : access == ACCESS_USER ? 1000 : (uid_t)-1;
    if ((call->request = json_parse_request(line, strlen(line), NULL)))
        operation_dispatch(call);
}

json_object *rig_close(struct rig *rig)
{
    rig_hang_up(rig);
    watchers_free(&rig->server);
    core_free(rig->core);
    am_settings_free(&rig->settings);
    return rig->disk;
}
