/* The rails beside the GPUs that a job holds. */
#ifndef SPANK_GPU_RAILS_H
#define SPANK_GPU_RAILS_H

#include "common/words.h"

/*
 * `map` is the gpu_hcas setting, and `nodes` Slurm's GRES detail for each node, as
 * "gpu:a100:4(IDX:0-3)". Sets shape->hcas to the adapters beside GPUs that the job holds on every
 * node, or on its first if the nodes have none in common. It leaves alone a shape that names its
 * rails, and that of a job with no GPU or with all.
 */
void gpu_rails_choose(const char *map, char *const *nodes, size_t node_count, struct shape *shape);

#endif
