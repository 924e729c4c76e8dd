sharp_lab(1) "slurm-sharp @VERSION@" "slurm-sharp"

# NAME

sharp_lab - a private Slurm cluster with slurm-sharp in it

# SYNOPSIS

@USAGE sharp_lab@

# DESCRIPTION

sharp_lab runs real daemons in namespaces of their own: munged, slurmctld, a slurmd
for each node, and slurm-sharp's. It needs no root and no InfiniBand, and leaves the
machine's own Slurm alone. Several labs can run side by side, each with its *--dir*.

*up* starts a lab and *down* ends it. *run* runs a command inside, and returns its
status. *kill* and *start* act on the daemon or node NAME; nothing restarts by itself.

Each node sees a made-up sysfs, with the ports that the fabric gives it.

# OPTIONS

@OPTIONS sharp_lab@

PLACE is a switch's name or GUID, a host, or HOST/ADAPTER.

# EXAMPLES

```
sharp_lab up --nodes 4
sharp_lab run -- srun --sharp=required -N4 sharp_hello
sharp_lab down
```

# SEE ALSO

*sharp_cmd*(1), *spank_sharp*(8), *slurm-sharp*(7)
