/* Moving a group's collectives on: in the application's calls, and between them in a thread. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/number.h"
#include "libsharp/group/group.h"

enum {
    SECOND_MS = 1000,
    SLEEP_MS = 100,
    NOT_STALLED = -1,
};

bool progress_step(struct sharp_group *group)
{
    if (group->status != SHARP_OK)
        return false;
    bool moved = requests_post(group);
    if (group->leads)
        moved |= exchange_step(group);
    moved |= requests_deliver(group);
    if (moved)
        group->stalled_ms = NOT_STALLED;
    else
        board_check_mates(group);
    return moved || group->status != SHARP_OK;
}

/* A long gap counts as one second: the job may have been suspended, with all its ranks. */
static void keep_time(struct sharp_group *group)
{
    int64_t now = clock_steady_ms(), gap = now - group->watched_ms;

    gap = gap < SECOND_MS ? gap : SECOND_MS;
    group->watched_ms = now;
    group->second_ms += gap;
    if (!group->delivering)
        group->stalled_ms = NOT_STALLED;
    else
        group->stalled_ms = group->stalled_ms == NOT_STALLED ? 0 : group->stalled_ms + gap;
    if (group->second_ms >= SECOND_MS) {
        group->second_ms = 0;
        if (group->leads)
            exchange_each_second(group);
    }
    if (group->stalled_ms > group->timeout_ms)
        group_fail(group, SHARP_ERR_TIMEOUT, "rank %u has waited %" PRId64 " ms for other ranks",
                   group->info.rank, group->timeout_ms);
}

void progress_listen(struct sharp_group *group, int wait_ms)
{
    unsigned rail_count = group->leads ? group->info.rail_count : 0, mate_count = group->mate_count;
    struct pollfd *listener = group->watched, *rails = listener + 1, *mates = rails + rail_count;

    if (group->status != SHARP_OK)
        return;
    *listener = (struct pollfd){group->listener, POLLIN, 0};
    for (unsigned i = 0; i < rail_count; i++) {
        const struct rail *rail = &group->exchange.rails[i];
        rails[i] = (struct pollfd){rail_is_open(rail) ? rail->fd : -1,
                                   rail->sending ? POLLIN | POLLOUT : POLLIN, 0};
    }
    for (unsigned i = 0; i < mate_count; i++)
        mates[i] = (struct pollfd){group->mates[i].fd, POLLIN, 0};
    poll(group->watched, 1 + rail_count + mate_count, wait_ms);
    for (unsigned i = 0; i < mate_count; i++)
        if (mates[i].revents)
            board_hear(&group->mates[i]);
    for (unsigned i = 0; i < rail_count; i++)
        if (rails[i].revents & ~POLLOUT)
            exchange_read(group, &group->exchange.rails[i]);
    if (listener->revents)
        meet_accept(group);
    keep_time(group);
}

/* It says that it sleeps before it looks one last time, so no ring is missed. */
static void doze(struct sharp_group *group)
{
    atomic_bool *asleep = &group->board->seats[group->seat].asleep;

    *asleep = true;
    if (!progress_step(group))
        progress_listen(group, SLEEP_MS);
    *asleep = false;
}

void progress_wait(struct sharp_request *request)
{
    struct sharp_group *group = request->group;

    spin_restart(&group->spin);
    while (!request_is_over(request)) {
        if (progress_step(group))
            spin_restart(&group->spin);
        else if (!spin_once(&group->spin, group->spin_us))
            doze(group);
    }
}

/* A host that has finished a collective may be needed by one that lost a rail before it could. */
static void *keep(void *argument)
{
    struct sharp_group *group = argument;
    struct pollfd stop = {group->keeper_stop, POLLIN, 0};

    for (bool busy = false; poll(&stop, 1, busy ? 1 : SLEEP_MS) <= 0;) {
        busy = false;
        if (pthread_mutex_trylock(&group->lock))
            continue;
        progress_listen(group, 0);
        busy = progress_step(group) || exchange_is_recovering(group);
        pthread_mutex_unlock(&group->lock);
    }
    return NULL;
}

void progress_start_keeper(struct sharp_group *group)
{
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    group->keeper_stop = eventfd(0, EFD_CLOEXEC);
    int problem =
        group->keeper_stop < 0 ? errno : pthread_create(&group->keeper, NULL, keep, group);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!problem)
        return;
    if (group->keeper_stop >= 0)
        close(group->keeper_stop);
    group->keeper_stop = -1;
    group_fail(group, SHARP_ERR_NO_RESOURCE, "cannot start a thread: %s", strerror(problem));
}

void progress_stop_keeper(struct sharp_group *group)
{
    if (group->keeper_stop < 0)
        return;
    eventfd_write(group->keeper_stop, 1);
    pthread_join(group->keeper, NULL);
    close(group->keeper_stop);
    group->keeper_stop = -1;
}
