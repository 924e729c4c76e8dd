sharp_am.cfg(5) "slurm-sharp @VERSION@" "slurm-sharp"

# NAME

sharp_am.cfg - settings of sharp_am

# SYNOPSIS

_@confdir@/sharp_am.cfg_

# DESCRIPTION

Each line is *key value* or *key = value*. A # at the start of a line or after a
space begins a comment; put a value that has one in quotes. A key that is not
known gets a warning. A bad value keeps the daemon from starting, and the message
names the file, the line and the range.

*sharp_am --check* checks the file. There is one to start from in
_@pkgdatadir@/slurm-conf/_.

A file that holds a secret must be readable by its owner alone, so give it to the
user that the daemon runs as.

# SETTINGS

@SETTINGS sharp_am@

# SEE ALSO

*sharp_am*(8), *sharp_slurm.conf*(5), *slurm-sharp*(7)
