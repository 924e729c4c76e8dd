sharp_slurm.conf(5) "slurm-sharp @VERSION@" "slurm-sharp"

# NAME

sharp_slurm.conf - settings of slurm-sharp's plugin, hooks and watcher

# SYNOPSIS

_@confdir@/sharp_slurm.conf_

# DESCRIPTION

The file belongs on the controller and on every compute and login node, readable
by all. Its lines are written as in *sharp_am.cfg*(5). A bad or misspelt line
fails *sharp_slurm settings* and *sharp_cmd doctor*, and is shown to each job that
asks. It is skipped, so that it stops no job.

*sharp_slurm settings* checks the file. *sharp_cmd setup* writes it, from the one in
_@pkgdatadir@/slurm-conf/_. The plugin and the optional hooks read it for each job, and the
watcher when it starts.

# SETTINGS

@SETTINGS sharp_slurm@

# SEE ALSO

*sharp_hook*(8), *sharp_slurm*(8), *spank_sharp*(8), *slurm-sharp*(7)
