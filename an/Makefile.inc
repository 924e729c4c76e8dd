# What sharp_an shares with the soft driver and with libsharp.
noinst_LTLIBRARIES += common/soft/libsoft.la
common_soft_libsoft_la_SOURCES = \
	common/soft/combine.c common/soft/combine.h \
	common/soft/datagram.c common/soft/datagram.h \
	common/soft/endpoint.c common/soft/endpoint.h \
	common/soft/frame.c common/soft/frame.h \
	common/soft/reduce.c common/soft/reduce.h \
	common/soft/spin.c common/soft/spin.h
common_soft_libsoft_la_CFLAGS = $(AM_CFLAGS) -fopenmp-simd
common_soft_libsoft_la_LIBADD = $(CRYPTO_LIBS)

noinst_LTLIBRARIES += an/liban.la
an_liban_la_SOURCES = \
	an/an.h an/control.c an/group.c an/group.h an/join.c an/link.c an/link.h an/packet.c \
	an/parts.c an/rdma_join.c an/server.c an/settings.c an/settings.def an/settings.h an/traps.c
AN_LIBS = an/liban.la common/soft/libsoft.la $(RDMA_LIBS) common/libwire.la \
	common/libcommon.la $(EVENT_LIBS)

sbin_PROGRAMS += bin/sharp_an
bin_sharp_an_SOURCES = an/main.c
bin_sharp_an_LDADD = $(AN_LIBS)
