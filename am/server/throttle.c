#include "am/server/throttle.h"

enum {
    /* One user gets a tenth of the loop's time, and all of them a quarter. */
    USER_FACTOR = 10,
    ALL_FACTOR = 4,
    /* So one user may spend 100 ms at a stretch, and all of them 250 ms. */
    CREDIT_US = 1000000,
};

bool throttle_allows(const struct throttle *throttle, uid_t uid, int64_t now_us)
{
    return throttle->all < now_us + CREDIT_US &&
           throttle->by_user[uid % THROTTLE_SLOTS] < now_us + CREDIT_US;
}

static void charge(int64_t *paid_off, int64_t now_us, int64_t cost_us)
{
    *paid_off = (*paid_off > now_us ? *paid_off : now_us) + cost_us;
}

void throttle_charge(struct throttle *throttle, uid_t uid, int64_t now_us, int64_t spent_us)
{
    charge(&throttle->all, now_us, spent_us * ALL_FACTOR);
    charge(&throttle->by_user[uid % THROTTLE_SLOTS], now_us, spent_us * USER_FACTOR);
}
