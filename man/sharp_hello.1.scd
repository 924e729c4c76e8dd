sharp_hello(1) "slurm-sharp @VERSION@" "slurm-sharp"

# NAME

sharp_hello - check a job's SHARP grant

# SYNOPSIS

@USAGE sharp_hello@

# DESCRIPTION

Run as the tasks of a job, sharp_hello proves to *sharp_am*(8) that it has the
job's key, and lists the job's trees. If all is well it ends with "Test Passed."
and status 0. Otherwise it says what is wrong.

In a job that did not ask for SHARP, it only says whether the cluster has it.

It uses *libsharp*(3), so it does not test NVIDIA's library or switches.

# OPTIONS

@OPTIONS sharp_hello@

# SEE ALSO

*spank_sharp*(8), *slurm-sharp*(7)
