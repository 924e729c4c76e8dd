sharp_an(8) "slurm-sharp @VERSION@" "slurm-sharp"

# NAME

sharp_an - SHARP aggregation nodes in software

# SYNOPSIS

@USAGE sharp_an@

# DESCRIPTION

sharp_an stands in for the aggregation nodes of a fabric's switches, for trials
and development. With the driver *soft*, *sharp_am*(8) sets up each job's trees in
it, and it reduces the data of those who have the job's key. It works with
*libsharp*(3), and not with NVIDIA's library.

It stays in the foreground. The unit *slurm-sharp-an.service* runs it, confined, as
the user slurm-sharp, with the settings in _@confdir@/sharp_an.cfg_.

It obeys only a sharp_am that has its key. Unless *am_key* is set, it makes a random
one in _/run/slurm-sharp-an/am_key_, where a sharp_am of the same user finds it.

# OPTIONS

@OPTIONS sharp_an@

# SETTINGS

They are written as in *sharp_am.cfg*(5).

@SETTINGS sharp_an@

# EXIT STATUS

0 if it was stopped, 1 if it failed, 2 for bad usage or settings.

# SEE ALSO

*slurm-sharp*(7), and the guides in _@docdir@/_
