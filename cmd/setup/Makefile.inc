noinst_LTLIBRARIES += cmd/setup/libsetup.la
cmd_setup_libsetup_la_SOURCES = \
	cmd/setup/edits.c cmd/setup/edits.h cmd/setup/faults.c cmd/setup/faults.h \
	cmd/setup/files.c cmd/setup/files.h \
	cmd/setup/host.c cmd/setup/host.h cmd/setup/plan.c cmd/setup/plan.h \
	cmd/setup/record.c cmd/setup/record.h cmd/setup/setup.c \
	cmd/setup/slurm_conf.c cmd/setup/slurm_conf.h cmd/setup/stage.c cmd/setup/stage.h \
	cmd/setup/steps.c cmd/setup/steps.h cmd/setup/text.c cmd/setup/text.h
SETUP_CPPFLAGS = -DEXAMPLES_DIR='"$(pkgdatadir)/slurm-conf"' \
	-DSTEER_DIR='"$(pkglibdir)/steer"' -DSLURM_PREFIX='"$(SLURM_PREFIX)"'
cmd_setup_libsetup_la_CPPFLAGS = $(AM_CPPFLAGS) $(SETUP_CPPFLAGS)
