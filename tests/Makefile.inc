# make check runs the unit tests. scripts/test adds the bats tests, on an installed copy.
EXTRA_DIST += tests/cli tests/compat tests/helpers tests/lab tests/long tests/nccl tests/unit/unit.h
# The lab's tests build these with mpicc.
EXTRA_DIST += tests/unit/soft/against_mpi.c tests/unit/soft/as_ucc_does.c \
	tests/unit/soft/mpi_common.h

include tests/sim/Makefile.inc

if HAVE_CMOCKA
include tests/unit/common/Makefile.inc
include tests/unit/fabric/Makefile.inc
include tests/unit/alloc/Makefile.inc
include tests/unit/core/Makefile.inc
include tests/unit/spank/Makefile.inc
include tests/unit/steer/Makefile.inc
include tests/unit/ufm/Makefile.inc
include tests/unit/rest/Makefile.inc
include tests/unit/live/Makefile.inc
include tests/unit/soft/Makefile.inc
include tests/unit/telemetry/Makefile.inc
endif

check_PROGRAMS += $(UNIT_TESTS)
TESTS = $(UNIT_TESTS)
AM_TESTS_ENVIRONMENT = SOURCE_DIR='$(abs_srcdir)'; export SOURCE_DIR;
