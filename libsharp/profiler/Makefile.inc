# NCCL 2.27.3 takes a library's name but no path, so this goes where the loader looks.
lib_LTLIBRARIES += libsharp/profiler/libnccl-profiler-slurm-sharp.la
libsharp_profiler_libnccl_profiler_slurm_sharp_la_SOURCES = \
	common/tally.h libsharp/profiler/interface.h libsharp/profiler/profiler.c
# Before glibc 2.34, dlopen is in a library of its own.
libsharp_profiler_libnccl_profiler_slurm_sharp_la_LIBADD = -ldl
libsharp_profiler_libnccl_profiler_slurm_sharp_la_LDFLAGS = $(AM_LDFLAGS) -module -avoid-version \
	-shared -Wl,-z,nodelete -Wl,--as-needed
