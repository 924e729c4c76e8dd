spank_sharp(8) "slurm-sharp @VERSION@" "slurm-sharp"

# NAME

spank_sharp - the option --sharp of srun, sbatch and salloc

# SYNOPSIS

*srun*|*sbatch*|*salloc* *--sharp*[=WORD,...] ...

# DESCRIPTION

With this Slurm plugin a job asks for SHARP trees, one on each rail. It is told
the outcome in one line on standard error, and in its environment. A job that
does not ask gets nothing and sees no message, unless the site has set defaults
in *sharp_slurm.conf*(5).

# WORDS

*preferred*
	Run with SHARP if it can be had, else without. The default.

*required*
	Fail the job, with the reason, if it cannot be had.

*wait*
	As *required*, but wait for it first.

*off*
	No SHARP, even if the request was inherited.

*sat*, *llt*
	Streaming trees only, or low-latency trees only. The default is streaming,
	else low-latency.

*rails=N*, *hcas=NAME+NAME*
	Any N rails, or these; the job gets all of them or none. The default is
	every rail that is up on all its nodes.

*groups=N*
	A tree on each rail for each of N equal consecutive blocks of the nodes.

# ENVIRONMENT

*SLURM_SHARP*=WORD,... means the same as the option, and *SBATCH_NETWORK*=sharp
the same as a bare *--sharp*. The plugin sets these:

*SHARP_GRANT*
	granted, denied, or unavailable if *sharp_am*(8) did not answer.

*SHARP_GRANT_REASON*
	Unless granted: one of the words under REASONS, then a sentence.

*SHARP_GRANT_ID*, *SHARP_GRANT_TYPE*, *SHARP_GRANT_HCAS*, *SHARP_GRANT_KEY*
	If granted: the grant's name; sat or llt; this node's ports; the job's
	secret key.

*SHARP_AM_ADDRESS*
	Where sharp_am listens.

*SHARP_USE_USER_QKEY*
	TRUE or FALSE, by the setting *user_qkey*.

*SHARP_SR_QUERY_SOURCE*
	Who is asked for the daemon's service record: 0 the subnet administrator,
	1 sharp_am, 2 both in that order.

The site adds others for each outcome, such as *NCCL_COLLNET_ENABLE*. A value that
the user has set stands, except in those that begin with *SHARP_GRANT*.

# REASONS

*bad_request*
	The request cannot be met as it is worded.

*unknown_host*
	A node is not in the fabric that sharp_am knows.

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
	The fabric's side failed to carry out the grant.

*no_answer*
	sharp_am did not answer.

*sharp_cmd why --job* ID tells the story of a job, also after it has ended.

# CONFIGURATION

Add the line in _@pkgdatadir@/slurm-conf/plugstack.conf_ to Slurm's
plugstack.conf on every compute and login node. Keep it *optional*: Slurm refuses
a plugin that was built for another release, and a required one would then stop
every job. Any setting of *sharp_slurm.conf*(5) may follow as KEY=VALUE, and
*conf*=FILE names another such file.

# EXAMPLES

```
srun --sharp=required -N4 sharp_hello
sbatch --sharp=wait,sat,rails=4 -N32 train.sh
```

# SEE ALSO

*sharp_cmd*(1), *sharp_hello*(1), *slurm-sharp*(7), *spank*(8)
