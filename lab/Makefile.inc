if HAVE_SLURM
bin_SCRIPTS = lab/sharp_lab
labdir = $(pkgdatadir)/lab
dist_lab_DATA = lab/accounting.sh lab/config.sh lab/daemons.sh lab/ibsim.sh lab/namespace.sh \
	lab/shape.sh lab/soft.sh lab/standby.sh lab/steer.sh
endif

lab/sharp_lab: lab/sharp_lab.in Makefile
	$(FILL_IN)
CLEANFILES += lab/sharp_lab
EXTRA_DIST += lab/sharp_lab.in
