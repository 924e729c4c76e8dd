/* The rails beside the GPUs that a job holds. */
#ifndef SPANK_GPU_RAILS_H
#define SPANK_GPU_RAILS_H

#include "common/buffer.h"
#include "common/json.h"
#include "common/strlist.h"

/*
 * Writes a reserve's "host_hcas": for each host the adapters beside its own GPUs, in the GPUs'
 * order, which is how NCCL pairs them across hosts. A host on which the job has no GPU gets all but
 * those beside GPUs. Writes nothing if the job has every GPU of every host.
 *
 * `map` is the gpu_hcas setting. `details` has Slurm's GRES detail for each host, as
 * "gpu:a100:4(IDX:0-3)", or fewer if the job has no GRES.
 */
void gpu_rails_list(const char *map, const struct strlist *hosts, char *const *details,
                    size_t detail_count, struct buffer *list);

/*
 * Writes a reserve's "host_gpus", by which sharp_am finds the rails itself. `totals` maps each host
 * to how many GPUs Slurm has there. Writes nothing if the job has every GPU of every host, or if on
 * some host it has none that Slurm numbers, as with shards and MPS.
 */
void gpu_rails_list_gpus(json_object *totals, const struct strlist *hosts, char *const *details,
                         size_t detail_count, struct buffer *list);
/* How many GPUs a node's Gres has, as in "gpu:a100:2(S:0,1),gpu:h100:2,shard:8". */
unsigned gpu_rails_count_gpus(const char *gres);

#endif
