sharp_am.cfg(5) "slurm-sharp @VERSION@" "slurm-sharp"

# NAME

sharp_am.cfg - settings of sharp_am

# SYNOPSIS

_@confdir@/sharp_am.cfg_

# DESCRIPTION

Each line is *key value* or *key = value*. A # at the start of a line or after a
space begins a comment; put a value that has one in quotes. A bad value, a
misspelt key, or a limit on a name that no tenant can have keeps the daemon from
starting, and a reload from changing anything. The message says which.

The file may come from NVIDIA's manager, so other unknown keys get only a warning.
A key counts as misspelt if it is within two letters of one below, is the beginning
of one, has a dot, or starts with enforce\_, etcd\_, rail\_, rails\_, rest\_,
soft\_an\_, tenant\_ or ufm\_.

*sharp_am --check* checks the file. *sharp_cmd setup* writes it, from the one in
_@pkgdatadir@/slurm-conf/_.

A file that holds a secret must be readable by its owner alone, so give it to the
user that the daemon runs as.

# SETTINGS

@SETTINGS sharp_am@

# SEE ALSO

*sharp_am*(8), *sharp_slurm.conf*(5), *slurm-sharp*(7)
