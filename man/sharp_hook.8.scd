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

sharp_hook is optional. Without it, a job's trees are reserved when the job starts
to run. With it, they are reserved a moment earlier, when Slurm allocates the nodes,
and released as soon as the job ends. The price is that Slurm launches every job
more slowly if there is any PrologSlurmctld.

It waits for no answer, and links no libslurm, so it keeps working after an upgrade
of Slurm.

It also runs the site's own scripts: *site_prolog* and *site_epilog* in
*sharp_slurm.conf*(5). Only those can fail a job.

Take its lines out of slurm.conf before you remove it: Slurm starts no job whose
PrologSlurmctld is missing.

# SEE ALSO

*slurm.conf*(5), *slurm-sharp*(7)
