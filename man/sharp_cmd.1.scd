sharp_cmd(1) "slurm-sharp @VERSION@" "slurm-sharp"

# NAME

sharp_cmd - set slurm-sharp up, ask sharp_am, and try fabrics and limits offline

# SYNOPSIS

@USAGE sharp_cmd@

# DESCRIPTION

sharp_cmd sets slurm-sharp up on a cluster. It shows who holds which trees and why a job was refused, changes
limits, and drains switches, cables and adapters. It tries whether SHARP works and
pays, and reports on a period. With a fabric's file it also answers what-if questions, with no daemon.
Each verb prints for people, or JSON with *--json*. *sharp_cmd --version* prints the
release.

The offline verbs take the settings of *sharp_am.cfg*(5) that describe the fabric,
the placing of trees and the limits. *-O* skips the keys that only the daemon uses,
such as *rest_port*, and *--set* refuses them.

Root and SlurmUser see every job, and other users those of their own tenants,
as far as Slurm's PrivateData allows.

@OPTIONS sharp_cmd@

# VERBS

@VERBS sharp_cmd@

# EXIT STATUS

0 if done, 1 if refused or failed, 2 for bad usage or input.

*used* gives 0 only if the logs show that SHARP was set up, and nothing in them
shows that it went unused.

*trial* gives 0 if SHARP is shown to work, whether or not it pays.

*setup --apply* gives 1 if the run was rolled back, or if the files are in place
but *doctor* finds a fault.

# FILES

_@localstatedir@/lib/slurm-sharp-setup/record.json_
	What *setup* has changed on this host, for *--undo*.

# EXAMPLES

```
sharp_cmd setup --stage enforce --apply
sharp_cmd why --job 1234
sharp_cmd why --job 1234_5 --cluster east
sharp_cmd why --sharp sat,groups=2 'gpu[01-16]'
sharp_cmd drain gpu07/mlx5_1 --reason 'flapping, ticket 4712'
sharp_cmd used slurm-1234.out
sharp_cmd trial --mpi pmix --program ./all_reduce_perf 'gpu[01-04]'
sharp_cmd trial --read off.log on.log
sharp_cmd report --since 2026-11-01 --until 2026-12-01 --html november.html
sharp_cmd fabric --topology fabric.ibnetdiscover
sharp_cmd replay jobs --topology fabric.ibnetdiscover --repaired
```

# SEE ALSO

*sharp_am*(8), *sharp_am.cfg*(5), *slurm-sharp*(7), and the guides in _@docdir@/_
