sharp_hook(8) "slurm-sharp @VERSION@" "slurm-sharp"

# NAME

sharp_hook - slurm-sharp's PrologSlurmctld and EpilogSlurmctld

# SYNOPSIS

In slurm.conf:

```
PrologSlurmctld=@sbindir@/@PROGRAM_PREFIX@sharp_hook
EpilogSlurmctld=@sbindir@/@PROGRAM_PREFIX@sharp_hook
```

*sharp_hook* *--help* | *--version*

# DESCRIPTION

sharp_hook is optional. It has a job's trees reserved when Slurm allocates its
nodes, a moment before the job's first process would, and releases them at its end.
It waits for no answer, and links no libslurm, so it outlasts an upgrade of Slurm.

It also runs the site's own scripts: *site_prolog* and *site_epilog* in
*sharp_slurm.conf*(5). Only those can fail a job.

Take its lines out of slurm.conf before you remove it: Slurm starts no job whose
PrologSlurmctld is missing.

# SEE ALSO

*slurm.conf*(5), *slurm-sharp*(7)
