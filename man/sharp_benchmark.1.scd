sharp_benchmark(1) "slurm-sharp @VERSION@" "slurm-sharp"

# NAME

sharp_benchmark - time collectives on a job's trees

# SYNOPSIS

@USAGE sharp_benchmark@

# DESCRIPTION

Run as the tasks of a job that has a grant from the driver *soft*, sharp_benchmark
times collectives through *sharp_an*(8). Its figures are those of software, and say
nothing about SHARP switches.

# OPTIONS

@OPTIONS sharp_benchmark@

# SEE ALSO

*sharp_hello*(1), *libsharp*(3), *slurm-sharp*(7), and the guides in _@docdir@/_
