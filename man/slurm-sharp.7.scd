slurm-sharp(7) "slurm-sharp @VERSION@" "slurm-sharp"

# NAME

slurm-sharp - SHARP aggregation trees as a resource that Slurm schedules

# DESCRIPTION

SHARP lets InfiniBand switches do a job's reductions. A job needs a tree of
switches for each rail of adapters, and trees are scarce. slurm-sharp grants them
with the job's allocation, limits them for each tenant, says why it refuses, and
takes them back when the job ends.

Nothing in it has been run on SHARP hardware.

# PARTS

*spank_sharp*(8)
	The option *--sharp* of srun, sbatch and salloc. Users start here.

*sharp_cmd*(1)
	Sets a cluster up, shows who holds what and why, reports what SHARP was
	worth, and tries fabrics and limits offline. Administrators start with
	*sharp_cmd setup*.

*sharp_am*(8), *sharp_am.cfg*(5), *sharp_discover*(8)
	The daemon, its settings, and its helper on the fabric.

*sharp_hook*(8), *sharp_slurm*(8), *sharp_slurm.conf*(5)
	Slurm's side: the optional hooks, the watcher, and their settings.

sharp_steer.so
	The optional scheduler plugin, with which Slurm chooses nodes that have
	trees. See the guide _steering.md_.

*sharp_an*(8)
	Aggregation nodes in software, for machines without such switches.

*libsharp*(3), *sharp_hello*(1), *sharp_benchmark*(1)
	The library for applications, and two programs that use it.

*sharp_lab*(1)
	A private Slurm cluster with all of this in it.

# FILES

_@docdir@/_
	The guides. Going live is in _admin.md_, and upgrading and removing are in
	_install.md_.

_@pkgdatadir@/slurm-conf/_
	The example files, from which *sharp_cmd setup* starts.

# SEE ALSO

*slurm*(1), *spank*(8)
