spank_sharp(8) "slurm-sharp @VERSION@" "slurm-sharp"

# NAME

spank_sharp - the option --sharp of srun, sbatch and salloc

# SYNOPSIS

*srun*|*sbatch*|*salloc* *--sharp*[=WORD,...] ...

# DESCRIPTION

With this Slurm plugin a job asks for SHARP trees, one on each rail. It is told
the outcome in one line on standard error, and in its environment.

A job of two nodes or more has also asked, as *preferred*, if its environment has
*NCCL_COLLNET_ENABLE*=1 or *HCOLL_ENABLE_SHARP*, or if it matches the site's
defaults in *sharp_slurm.conf*(5). Any other job gets nothing and sees no message.

# WORDS

*preferred*
	Run with SHARP if it can be had, else without. The default.

*required*
	Fail the job, with the reason, if it cannot be had.

*wait*, *wait=SECONDS*
	As *required*, but first wait for other jobs to make room. With SECONDS the
	job fails after that long. Without, it waits on its nodes for the site's
	*wait_timeout*, and a batch job is then requeued to try again.

*off*
	Switch SHARP off, whatever was inherited.

*sat*, *llt*, *any*
	Streaming trees; low-latency trees; or streaming, and failing that
	low-latency. NCCL uses only streaming trees. The default is *sat*, unless
	*default_type* in *sharp_am.cfg*(5) says otherwise. *sat* switches SHARP on
	for NCCL only, *llt* for MPI only, and *any* for both.

*rails=N*, *hcas=NAME+NAME*
	Any N rails, or these; the job gets all of them or none. The default is
	every rail: all of its hosts' usual ones for *required* and *wait*, and otherwise
	those that are up. Fewer rails confine all of NCCL's traffic to them.

*groups=N*
	A tree on each rail for each of N equal consecutive blocks of the nodes.

*groups=N:cyclic*
	The same, with node i in group i mod N.

*mnnvl=off*
	Book trees as if NVLink joined no hosts, and set NCCL_MNNVL_ENABLE=0. A job
	that is submitted with that value has this word.

*spare=K*
	The last K nodes are in no tree until another node is lost.

*measure*
	NCCL 2.27 or later reports how many collectives and bytes went to SHARP, and
	how many did not. *sharp_cmd why --job* shows them.

# ENVIRONMENT

*SLURM_SHARP*=WORD,... means the same as the option, and *SBATCH_NETWORK*=sharp
the same as a bare *--sharp*. *SLURM_SHARP_UNSET*=NAME,... leaves those
variables unset, for a program that chooses for itself. The plugin sets these:

*SHARP_GRANT*
	granted, denied, not_needed, or unavailable if *sharp_am*(8) did not answer.

*SHARP_GRANT_REASON*
	Unless granted: one of the words under REASONS, then a sentence.

*SHARP_GRANT_ID*, *SHARP_GRANT_TYPE*, *SHARP_GRANT_HCAS*, *SHARP_GRANT_KEY*
	If granted: the grant's name; sat or llt; this node's ports; the job's
	secret key.

*SHARP_GRANT_GROUP*
	This node's group, from 0. It is unset on a spare.

*NCCL_COLLNET_ENABLE*, *SHARP_COLL_ENABLE_SAT*, *HCOLL_ENABLE_SHARP*, *UCC_TL_SHARP_TUNE*
	These turn SHARP on in the libraries for what was granted, and otherwise off.

*NCCL_IB_HCA*, *UCC_TL_SHARP_DEVICES*, *HCOLL_MAIN_IB*
	The granted ports, if the node has others, such as for storage.

*NCCL_IGNORE_COLLNET_MISMATCH*
	1, also in components that did not ask. NCCL 2.30 would abort where a spare or
	another component sees more adapters.

*NCCL_PROFILER_PLUGIN*, *SHARP_GRANT_TALLY*
	With *measure*, unless the job has a profiler of its own: our profiler
	plugin, and the shared memory in which it counts.

*SHARP_AM_ADDRESS*
	Where sharp_am listens.

*SHARP_USE_USER_QKEY*
	TRUE or FALSE, by the setting *user_qkey*.

*SHARP_SR_QUERY_SOURCE*
	Who is asked for the daemon's service record: 0 the subnet administrator,
	1 sharp_am, 2 both in that order.

No value of the user's can switch SHARP on beyond the grant. One that would keep
the job off its trees stands if the job is *preferred*, and is overruled if it is
*required* or *wait*. One line says so.

# REASONS

*bad_request*
	The request cannot be met as it is worded.

*no_plugin*
	The slurmd of one of the job's nodes has not loaded this release's plugin.

*unknown_host*
	A node is not in the fabric that sharp_am knows.

*not_needed*
	The job is within one NVLink domain, where NCCL uses no tree. It runs even
	if it is *required*.

*too_few_hcas*
	The job has one node, or its nodes lack the rails that it asked for.

*not_entitled*
	The tenant, or these hosts, may not use SHARP.

*tenant_limit*, *hca_limit*
	The tenant, or an adapter, is at its limit.

*no_aggregation_node*
	A switch that the tree needs has no working aggregation node.

*switch_full*, *no_links*
	Other jobs hold the switches or the cables that the tree needs.

*driver_error*
	The driver, or UFM behind it, failed to carry out the grant.

*no_answer*
	sharp_am, the watcher or slurmctld did not answer.

*sharp_cmd why --job* ID tells the story of a job, also after it has ended.

# CONFIGURATION

*sharp_cmd setup* adds the line in _@pkgdatadir@/slurm-conf/plugstack.conf_ to Slurm's
plugstack.conf, which every compute and login node needs. Keep it *optional*: Slurm refuses
a plugin that was built for another release, and a required one would then stop
every job. Any setting of *sharp_slurm.conf*(5) may follow as KEY=VALUE, and
*conf*=FILE names another such file.

In slurmd the plugin starts *sharp_slurm*(8), which reports the node's ports and GPUs
and ends with that slurmd. So restart slurmd after installing the plugin.

# EXAMPLES

```
srun --sharp=required -N4 sharp_hello
sbatch --sharp=wait,sat -N32 train.sh
```

# SEE ALSO

*sharp_cmd*(1), *sharp_hello*(1), *slurm-sharp*(7), *spank*(8)
