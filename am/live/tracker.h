/*
 * Which cables to believe in, over a series of surveys. No I/O and no clock.
 *
 * Trees are torn down for good, so a cable is given up slowly: when two surveys in a row show its
 * switch port down, or three do not show it at all. When most of the fabric goes out of sight at
 * once, the likelier cause is our own way into it, and those cables are kept for fabric_loss_grace.
 * A cable that keeps going down is held out until it has stayed up for link_hold_time.
 */
#ifndef AM_LIVE_TRACKER_H
#define AM_LIVE_TRACKER_H

#include "am/settings.h"
#include "model/fabric/survey.h"

struct tracker_news {
    bool changed;          /* `believed` is not what it was */
    unsigned unconfirmed;  /* missing cables that another survey will decide */
    unsigned out_of_sight; /* missing cables that are within their grace */
    unsigned held_out;     /* flapping cables that are up now */
    unsigned newly_held;   /* cables that this survey found to be flapping */
};

/* Zero, with the settings, knows nothing. */
struct tracker {
    const struct am_settings *settings;
    struct builder believed; /* checked after a survey; only its nodes once it is compacted */
    struct tracked_cable *cables;
    size_t cable_count;
};

/*
 * The survey's builder must be checked. One that `is_certain` needs no other to confirm it.
 * On failure nothing has changed.
 */
int tracker_take(struct tracker *tracker, const struct survey *survey, bool is_certain,
                 int64_t now_ms, struct tracker_news *news, struct error *error);
/* Frees the believed links, which on a large fabric are a third of the daemon's memory. */
void tracker_compact(struct tracker *tracker);
/* `believed`, with its links made again if need be. NULL when out of memory. */
struct builder *tracker_believed(struct tracker *tracker, struct error *error);
void tracker_free(struct tracker *tracker);

#endif
