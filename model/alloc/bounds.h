/* Counting arguments that prove at once what a search would prove by trying every order. */
#ifndef MODEL_ALLOC_BOUNDS_H
#define MODEL_ALLOC_BOUNDS_H

#include "model/alloc/search.h"

/* 0 if the demands cannot all fit in search->capacity, 1 if they may; -1 when out of memory. */
int bounds_allow(struct search *search, struct demand *const *demands, size_t count);

#endif
