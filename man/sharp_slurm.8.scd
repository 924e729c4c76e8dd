sharp_slurm(8) "slurm-sharp @VERSION@" "slurm-sharp"

# NAME

sharp_slurm - connect slurmctld to sharp_am

# SYNOPSIS

@USAGE sharp_slurm@

# DESCRIPTION

The unit *slurm-sharp-watch.service* runs the verb *watch* on the controller, as
SlurmUser. This watcher reserves trees for the jobs that ask, writes each verdict
to the job's AdminComment, releases the trees of ended jobs whose epilogs never ran,
and tells *sharp_am*(8) of Slurm's accounts. Without it, jobs get no trees.

On each node, the plugin starts *sharp_slurm report*, which tells *sharp_am*(8) of the
node's ports and GPUs for as long as slurmd runs, and sends it the counts of measured
jobs. The verb *facts* prints the ports and GPUs.

It links libslurm, and works only with the Slurm release that *--version* names.

# VERBS

@OPTIONS sharp_slurm@

# FILES

Its settings, described in *sharp_slurm.conf*(5), are in the first of: the file
after *--conf*; the file that *SHARP_SLURM_CONF* names; sharp_slurm.conf beside this
program, beside the file that *SLURM_CONF* names, or in _@confdir@_.

# SEE ALSO

*sharp_am*(8), *spank_sharp*(8), *slurm-sharp*(7)
