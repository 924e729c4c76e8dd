# NVIDIA's SHARP has a library and headers of these names, so ours get a prefix of their own,
# which is what UCC's --with-sharp takes.
execcolldir = $(pkglibdir)/sharp/lib
execcoll_LTLIBRARIES = libsharp/coll/libsharp_coll.la
libsharp_coll_libsharp_coll_la_SOURCES = \
	libsharp/coll/context.c libsharp/coll/operations.c libsharp/coll/private.h
libsharp_coll_libsharp_coll_la_LIBADD = libsharp/libslurm-sharp.la
libsharp_coll_libsharp_coll_la_LDFLAGS = $(AM_LDFLAGS) -no-undefined -release slurm \
	-version-info 1:0:0 -Wl,--version-script=$(srcdir)/libsharp/coll/exports.map
EXTRA_libsharp_coll_libsharp_coll_la_DEPENDENCIES = libsharp/coll/exports.map
EXTRA_DIST += libsharp/coll/exports.map

collincludedir = $(pkglibdir)/sharp/include/sharp/api
collinclude_HEADERS = libsharp/coll/sharp/api/sharp.h libsharp/coll/sharp/api/sharp_coll.h \
	libsharp/coll/sharp/api/version.h

# It is linked again as it is installed, against the installed libsharp. Through a variable, so
# that automake does not take this for a rule in place of its own.
install_coll = install-execcollLTLIBRARIES
$(install_coll): install-libLTLIBRARIES
