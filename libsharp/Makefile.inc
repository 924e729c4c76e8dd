# Not libsharp.so: NVIDIA has one, and so has an unrelated Debian package.
lib_LTLIBRARIES = libsharp/libslurm-sharp.la
libsharp_libslurm_sharp_la_SOURCES = \
	libsharp/attach.c libsharp/grant.c libsharp/grant.h libsharp/source.c \
	libsharp/group/board.c libsharp/group/collectives.c libsharp/group/exchange.c \
	libsharp/group/group.c libsharp/group/group.h libsharp/group/identity.c \
	libsharp/group/join.c libsharp/group/meet.c libsharp/group/progress.c \
	libsharp/group/rail.c libsharp/group/rail.h libsharp/group/request.c
libsharp_libslurm_sharp_la_LIBADD = soft/protocol/libsoft.la common/libwire.la common/libproof.la \
	common/libcommon.la -lpthread
libsharp_libslurm_sharp_la_LDFLAGS = $(AM_LDFLAGS) -no-undefined -version-info 1:0:0 \
	-Wl,--version-script=$(srcdir)/libsharp/exports.map
EXTRA_libsharp_libslurm_sharp_la_DEPENDENCIES = libsharp/exports.map
pkginclude_HEADERS = libsharp/include/slurm-sharp/collectives.h \
	libsharp/include/slurm-sharp/sharp.h

bin_PROGRAMS += bin/sharp_hello
bin_sharp_hello_SOURCES = libsharp/hello.c libsharp/probe.c libsharp/probe.h
bin_sharp_hello_LDADD = libsharp/libslurm-sharp.la common/libclient.la common/libcommon.la

bin_PROGRAMS += bin/sharp_benchmark
bin_sharp_benchmark_SOURCES = libsharp/benchmark.c
bin_sharp_benchmark_LDADD = libsharp/libslurm-sharp.la common/libcommon.la

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = libsharp/slurm-sharp.pc
libsharp/slurm-sharp.pc: libsharp/slurm-sharp.pc.in Makefile
	$(FILL_IN)
CLEANFILES += libsharp/slurm-sharp.pc
EXTRA_DIST += libsharp/exports.map libsharp/slurm-sharp.pc.in

include libsharp/coll/Makefile.inc
include libsharp/profiler/Makefile.inc
