if HAVE_SLURM
bin_SCRIPTS = lab/sharp_lab
labdir = $(pkgdatadir)/lab
dist_lab_DATA = lab/accounting.sh lab/config.sh lab/daemons.sh lab/hardware.sh lab/ibsim.sh \
	lab/namespace.sh lab/shape.sh lab/soft.sh lab/standby.sh lab/steer.sh

# It goes with the plugin, since the lab's own package is the same for all processors.
slurmexec_LTLIBRARIES += lab/sharp_lab_nvml.la
lab_sharp_lab_nvml_la_SOURCES = lab/nvml.c
lab_sharp_lab_nvml_la_LDFLAGS = $(AM_LDFLAGS) -module -avoid-version -shared
endif

lab/sharp_lab: lab/sharp_lab.in Makefile
	$(FILL_IN)
CLEANFILES += lab/sharp_lab
EXTRA_DIST += lab/sharp_lab.in
