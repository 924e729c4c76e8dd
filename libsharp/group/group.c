/* The public calls on a group. */
#include "libsharp/group/group.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "common/clock.h"

enum {
    /* Long enough for the hosts to notice a node that has fallen silent, and to recover. */
    FAREWELL_MS = 2 * FRAME_SILENT_SECONDS * 1000
};

void group_fail(struct sharp_group *group, enum sharp_status status, const char *format, ...)
{
    va_list args;

    if (group->status != SHARP_OK)
        return;
    group->status = status;
    va_start(args, format);
    vsnprintf(group->failure.text, sizeof group->failure.text, format, args);
    va_end(args);
    if (group->leads)
        exchange_close(group);
    if (!group->board)
        return; /* the mates are yet to be told, in their invitations */
    if (group->leads) {
        group->board->failure = group->failure;
        group->board->status = status;
    }
    meet_part(group);
}

static void group_free(struct sharp_group *group)
{
    if (group->mates)
        meet_part(group);
    for (struct sharp_request *request = group->requests, *next; request; request = next) {
        next = request->next;
        free(request);
    }
    if (group->board)
        munmap(group->board, group->board_bytes);
    pthread_mutex_destroy(&group->lock);
    free(group->exchange.rails);
    free(group->watched);
    free(group->mates);
    free(group);
}

static struct sharp_group *group_new(const struct sharp_grant_info *grant)
{
    struct sharp_group *group = calloc(1, sizeof *group);

    if (!group)
        return NULL;
    pthread_mutex_init(&group->lock, NULL);
    group->listener = group->keeper_stop = -1;
    group->watched_ms = clock_steady_ms();
    group->info.rail_count =
        grant->rail_count < FRAME_MAX_RAILS ? grant->rail_count : FRAME_MAX_RAILS;
    group->info.fragment_bytes =
        grant->type == SHARP_TREE_STREAMING ? FRAME_STREAM_PAYLOAD : FRAME_LOW_LATENCY_PAYLOAD;
    group->mates = calloc(MAX_HOST_RANKS, sizeof *group->mates);
    group->watched = calloc(1 + FRAME_MAX_RAILS + MAX_HOST_RANKS, sizeof *group->watched);
    if (group->mates && group->watched)
        return group;
    group_free(group);
    return NULL;
}

static enum sharp_status read_options(const struct sharp_grant *grant,
                                      const struct sharp_group_options *given,
                                      struct sharp_group_options *options, struct error *error)
{
    if (!grant)
        return fail_with(SHARP_ERR_INVALID, error, "there is no grant");
    if (given && given->size < sizeof given->size)
        return fail_with(SHARP_ERR_INVALID, error, "set the options' size member");
    if (given)
        memcpy(options, given, given->size < sizeof *options ? given->size : sizeof *options);
    if (strcmp(grant->info.driver, "soft"))
        return fail_with(SHARP_ERR_UNSUPPORTED, error,
                         "driver %s carries no data for this library: only soft does",
                         grant->info.driver);
    if (!grant->info.rail_count)
        return fail_with(SHARP_ERR_PROTOCOL, error, "sharp_am's answer has no rail");
    return SHARP_OK;
}

static void form(struct sharp_group *group, const struct sharp_grant *grant, const char *hcas)
{
    meet_begin(group, grant);
    if (group->leads) {
        join_trees(group, grant, hcas);
        meet_conclude(group);
    } else if (group->status == SHARP_OK) {
        meet_await_leader(group);
    }
    if (group->status == SHARP_OK)
        progress_start_keeper(group);
}

enum sharp_status sharp_group_join(const struct sharp_grant *grant,
                                   const struct sharp_group_options *given,
                                   struct sharp_group **result, struct sharp_error *error)
{
    struct sharp_group_options options = {0};
    struct error cause = {"out of memory"};

    if (!result)
        return report(SHARP_ERR_INVALID, &(struct error){"there is nowhere to put the group"},
                      error);
    *result = NULL;
    enum sharp_status status = read_options(grant, given, &options, &cause);
    struct sharp_group *group = status == SHARP_OK ? group_new(&grant->info) : NULL;
    if (!group)
        return report(status == SHARP_OK ? SHARP_ERR_NO_MEMORY : status, &cause, error);
    if ((status = identity_read(group, grant, &options, &cause)) == SHARP_OK) {
        form(group, grant, options.hcas);
        status = group->keeper_stop >= 0 ? SHARP_OK : group->status;
    }
    if (status == SHARP_OK) {
        *result = group;
        return SHARP_OK;
    }
    report(status, group->status == SHARP_OK ? &cause : &group->failure, error);
    group_free(group);
    return status;
}

void sharp_group_leave(struct sharp_group *group)
{
    if (!group)
        return;
    progress_stop_keeper(group);
    /* With one rail, a host that lacks a result can get it from nobody anyway. */
    if (group->info.rail_count > 1 && !group->delivering) {
        group->timeout_ms = group->timeout_ms < FAREWELL_MS ? group->timeout_ms : FAREWELL_MS;
        collective_farewell(group);
    }
    group_fail(group, SHARP_ERR_PEER, "rank %u has left the group", group->info.rank);
    group_free(group);
}

const struct sharp_group_info *sharp_group_info(struct sharp_group *group)
{
    if (!group)
        return NULL;
    group->info.lost_rails = group->board->lost_rails;
    for (unsigned i = 0; i < group->info.rail_count; i++)
        group->info.rail_fragments[i] = group->board->rail_fragments[i];
    return &group->info;
}
