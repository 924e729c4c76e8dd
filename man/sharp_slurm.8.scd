sharp_slurm(8) "slurm-sharp @VERSION@" "slurm-sharp"

# NAME

sharp_slurm - speak for Slurm to sharp_am

# SYNOPSIS

@USAGE sharp_slurm@

# DESCRIPTION

sharp_slurm reserves a job's trees when Slurm allocates its nodes, and releases
them at its end; *sharp_hook*(8) runs it for both. Epilogs can be lost, so the unit
*slurm-sharp-watch.service* runs the verb *watch* on the controller, as SlurmUser.

It links libslurm, and works only with the Slurm release that *--version* names.

# VERBS

@OPTIONS sharp_slurm@

# FILES

Its settings, described in *sharp_slurm.conf*(5), are in the first of: the file
after *--conf*; the file that *SHARP_SLURM_CONF* names; sharp_slurm.conf beside this
program, beside the file that *SLURM_CONF* names, or in _@confdir@_.

# SEE ALSO

*sharp_am*(8), *spank_sharp*(8), *slurm-sharp*(7)
