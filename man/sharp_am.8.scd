sharp_am(8) "slurm-sharp @VERSION@" "slurm-sharp"

# NAME

sharp_am - grant SHARP aggregation trees to jobs

# SYNOPSIS

@USAGE sharp_am@

# DESCRIPTION

sharp_am knows the fabric, finds trees for each job within its tenant's limits,
and takes them back. A grant is on disk before it is answered, so jobs keep their
trees and keys across a restart. One is active for each fabric.

With *store etcd*, others may stand by, and one takes over if the active daemon
is lost. *--move-state* moves the state between SQLite and etcd.

It believes what root, *slurm_user* and its own user say about jobs. Callers are
known by MUNGE or auth/slurm or, on the Unix socket, by their user id.

What a grant means in the fabric depends on the setting *driver*:

*advisory*
	The job is admitted and told so. Nothing in the fabric enforces it.

*ufm*
	Its hosts are also entitled in NVIDIA UFM, whose manager lays out the trees.

*soft*
	These very trees are set up in *sharp_an*(8), which enforces their keys.

It stays in the foreground. The unit *slurm-sharp-am.service* runs it, confined,
as the user slurm-sharp. Root's *--check* becomes that user too, so that it fails
on a file which the unit could not read or write.

# OPTIONS

@OPTIONS sharp_am@

# SIGNALS

*SIGHUP* reads the settings again and reopens the log. *SIGTERM* and *SIGINT* stop
it, and end no grant.

# EXIT STATUS

0 if it was stopped, 1 if it failed, 2 for bad usage or settings.

# FILES

_@confdir@/sharp_am.cfg_
	Its settings: see *sharp_am.cfg*(5).

_@localstatedir@/lib/slurm-sharp/_
	Its state, which includes jobs' keys.

_@localstatedir@/run/slurm-sharp/sharp_am.sock_
	Its Unix socket.

# SEE ALSO

*sharp_cmd*(1), *slurm-sharp*(7), and the guides in _@docdir@/_
