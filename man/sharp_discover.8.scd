sharp_discover(8) "slurm-sharp @VERSION@" "slurm-sharp"

# NAME

sharp_discover - talk to the InfiniBand fabric for sharp_am

# SYNOPSIS

@USAGE sharp_discover@

# DESCRIPTION

*sharp_am*(8) runs this helper to read the live fabric, so that a fault in the
fabric's libraries cannot stop the daemon. People use *sharp_cmd fabric --discover*.

It needs to read and write _/dev/infiniband/umad\*_, which as a rule only root may
do. _@docdir@/install.md_ says how to give the daemon's user that access.

# VERBS

PORT_GUID is one of this host's ports; 0 is the subnet manager's if it runs here,
else the first with a link.

@OPTIONS sharp_discover@

# SEE ALSO

*sharp_am.cfg*(5), *slurm-sharp*(7), *ibnetdiscover*(8)
