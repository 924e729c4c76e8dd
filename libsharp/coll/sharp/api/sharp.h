/* UCC includes this for what is in sharp_coll.h. slurm-sharp's own is <slurm-sharp/sharp.h>. */
#ifndef SLURM_SHARP_API_SHARP_H
#define SLURM_SHARP_API_SHARP_H

#include "sharp_coll.h"

#endif
