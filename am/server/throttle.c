#include "am/server/throttle.h"

#include <stddef.h>

enum {
    /* One user gets a tenth of the loop's time. Three or more divide a quarter between them. */
    USER_FACTOR = 10,
    ALL_FACTOR = 4,
    /* So one user may spend 100 ms at a stretch. */
    CREDIT_US = 1000000,
};

/* Returns the user's slot, or else the one with the least debt. */
static size_t find_slot(const struct throttle *throttle, uid_t uid)
{
    size_t least = 0;

    for (size_t i = 0; i < THROTTLE_SLOTS; i++) {
        if (throttle->debts[i].uid == uid)
            return i;
        if (throttle->debts[i].paid_off_us < throttle->debts[least].paid_off_us)
            least = i;
    }
    return least;
}

bool throttle_allows(const struct throttle *throttle, uid_t uid, int64_t now_us)
{
    const struct throttle_debt *debt = &throttle->debts[find_slot(throttle, uid)];

    return debt->uid != uid || debt->paid_off_us < now_us + CREDIT_US;
}

void throttle_charge(struct throttle *throttle, uid_t uid, int64_t now_us, int64_t spent_us)
{
    struct throttle_debt *debt = &throttle->debts[find_slot(throttle, uid)];
    int64_t debtors = 1;

    if (debt->uid != uid || debt->paid_off_us < now_us)
        *debt = (struct throttle_debt){.uid = uid, .paid_off_us = now_us};
    for (size_t i = 0; i < THROTTLE_SLOTS; i++)
        if (throttle->debts[i].uid != uid && throttle->debts[i].paid_off_us > now_us)
            debtors++;

    int64_t factor = debtors * ALL_FACTOR;
    if (factor < USER_FACTOR)
        factor = USER_FACTOR;
    debt->paid_off_us += spent_us * factor;
}
