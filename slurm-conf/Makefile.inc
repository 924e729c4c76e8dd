# Installed as examples: an installation never overwrites a site's own files.
slurmconfdir = $(pkgdatadir)/slurm-conf
slurmconf_DATA = \
	slurm-conf/job_submit.lua slurm-conf/plugstack.conf slurm-conf/sharp_am.cfg \
	slurm-conf/sharp_slurm.conf slurm-conf/slurm-sharp-am.service \
	slurm-conf/slurm-sharp-watch.service \
	slurm-conf/slurm.conf
dist_pkgdata_DATA = slurm-conf/sharp_submit.lua

$(slurmconf_DATA): %: %.in Makefile
	$(FILL_IN)
CLEANFILES += $(slurmconf_DATA)
EXTRA_DIST += $(slurmconf_DATA:=.in)
