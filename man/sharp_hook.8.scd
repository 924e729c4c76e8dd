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

sharp_hook runs *sharp_slurm*(8), and the site's own scripts: *site_prolog* and
*site_epilog* in *sharp_slurm.conf*(5). Only those scripts, and a job's own
*--sharp=required* or *wait*, can fail a job.

It links no libslurm. If sharp_slurm is missing, hangs, or was built for another
Slurm release, sharp_hook logs that and the job goes on.

Take its lines out of slurm.conf before you remove it: Slurm starts no job whose
PrologSlurmctld is missing.

# SEE ALSO

*slurm.conf*(5), *slurm-sharp*(7)
