ACLOCAL_AMFLAGS = -I m4

# Each directory adds to these in its Makefile.inc. Programs are built into bin/.
bin_PROGRAMS =
sbin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
noinst_LTLIBRARIES =
check_LTLIBRARIES =
UNIT_TESTS =
EXTRA_PROGRAMS =
CLEANFILES = $(EXTRA_PROGRAMS)
EXTRA_DIST = LICENSE README.md docs scripts .clang-format .clang-tidy .luacheckrc

confdir = $(sysconfdir)/slurm-sharp
# What is tied to one Slurm release installs under its number, beside other releases'.
slurmexecdir = $(pkglibdir)/slurm-$(SLURM_RELEASE)

AM_CPPFLAGS = -include config.h -I$(srcdir) $(JSON_CFLAGS) $(MUNGE_CFLAGS) $(SQLITE_CFLAGS) \
	$(EVENT_CFLAGS) $(CRYPTO_CFLAGS) $(SLURM_CFLAGS) $(HTTP_CFLAGS) $(CURL_CFLAGS) \
	$(RDMA_CFLAGS) -DHASH_NONFATAL_OOM=1 \
	-DCONF_DIR='"$(confdir)"' -DLOCAL_STATE_DIR='"$(localstatedir)"' \
	-DRUN_STATE_DIR='"$(localstatedir)/run"' -DSBIN_DIR='"$(sbindir)"' \
	-DSLURM_EXEC_DIR='"$(slurmexecdir)"' -DLIB_DIR='"$(libdir)"'
TEST_CFLAGS = -std=c11 $(WARN_CFLAGS) $(HARDEN_CFLAGS) $(CMOCKA_CFLAGS)
AM_CFLAGS = -std=c11 -fvisibility=hidden $(WARN_CFLAGS) $(HARDEN_CFLAGS) $(STRICT_CFLAGS)
AM_LDFLAGS = $(HARDEN_LDFLAGS)

# Writes $@ from its .in file, with the paths of the installation filled in.
FILL_IN = $(AM_V_GEN)$(MKDIR_P) $(@D) && sed \
	-e 's|@bindir[@]|$(bindir)|g' -e 's|@sbindir[@]|$(sbindir)|g' \
	-e 's|@libdir[@]|$(libdir)|g' -e 's|@includedir[@]|$(includedir)|g' \
	-e 's|@pkglibdir[@]|$(pkglibdir)|g' -e 's|@pkgdatadir[@]|$(pkgdatadir)|g' \
	-e 's|@confdir[@]|$(confdir)|g' -e 's|@localstatedir[@]|$(localstatedir)|g' \
	-e 's|@PROGRAM_PREFIX[@]|$(PROGRAM_PREFIX)|g' -e 's|@VERSION[@]|$(VERSION)|g' \
	-e 's|@SLURM_PLUGIN_DIR[@]|$(SLURM_PLUGIN_DIR)|g' \
	-e 's|@SLURM_RELEASE[@]|$(SLURM_RELEASE)|g' -e 's|@SLURM_PREFIX[@]|$(SLURM_PREFIX)|g' \
	$< >$@

include common/Makefile.inc
include model/Makefile.inc
include am/Makefile.inc
include pages/Makefile.inc
include cmd/Makefile.inc
include soft/Makefile.inc
include libsharp/Makefile.inc
include common/rdma/Makefile.inc
include spank/Makefile.inc
include steer/Makefile.inc
include slurm-conf/Makefile.inc
include lab/Makefile.inc
include man/Makefile.inc
include packaging/Makefile.inc
include tests/Makefile.inc
include bench/Makefile.inc

# The preprocessor's flags, for scripts/lint.
CLEANFILES += lint-flags
lint-flags: Makefile
	$(AM_V_GEN)printf '%s\n' -std=c11 -I$(abs_builddir) -I$(abs_srcdir) $(AM_CPPFLAGS) \
		$(SLURM_SOURCE_CFLAGS) $(SETUP_CPPFLAGS) >$@
