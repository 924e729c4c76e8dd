/* Placing several trees of one job that compete for cables, shares or ids. */
#ifndef MODEL_ALLOC_JOINT_H
#define MODEL_ALLOC_JOINT_H

#include "model/alloc/search.h"

enum search_result {
    SEARCH_FOUND,
    SEARCH_NONE, /* proved */
    SEARCH_OVER_BUDGET,
    SEARCH_NO_MEMORY,
};

/* Finds a route for the demand beside what is placed already, and takes it. */
bool joint_place(struct search *search, struct demand *demand);
/* Gives the route back, if it is placed. The route itself stays readable. */
void joint_unplace(struct search *search, struct demand *demand);

/*
 * Places all the demands, moving those that are placed already if need be, and takes the steps it
 * used from *budget. Unless it finds a way, any of them may be left placed.
 */
enum search_result joint_solve(struct search *search, struct demand **demands, size_t count,
                               unsigned *budget);

#endif
