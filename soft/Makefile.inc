# What sharp_an shares with the soft driver and with libsharp.
noinst_LTLIBRARIES += soft/protocol/libsoft.la
soft_protocol_libsoft_la_SOURCES = \
	soft/protocol/combine.c soft/protocol/combine.h soft/protocol/datagram.c \
	soft/protocol/datagram.h soft/protocol/endpoint.c soft/protocol/endpoint.h \
	soft/protocol/frame.c soft/protocol/frame.h soft/protocol/host_key.c \
	soft/protocol/host_key.h soft/protocol/reduce.c \
	soft/protocol/reduce.h soft/protocol/spin.c soft/protocol/spin.h
soft_protocol_libsoft_la_CFLAGS = $(AM_CFLAGS) -fopenmp-simd
soft_protocol_libsoft_la_LIBADD = $(CRYPTO_LIBS)

noinst_LTLIBRARIES += soft/an/liban.la
soft_an_liban_la_SOURCES = \
	soft/an/an.h soft/an/control.c soft/an/group.c soft/an/group.h soft/an/join.c \
	soft/an/link.c soft/an/link.h soft/an/packet.c soft/an/parts.c soft/an/rdma_join.c \
	soft/an/server.c soft/an/settings.c soft/an/settings.def soft/an/settings.h \
	soft/an/traps.c
AN_LIBS = soft/an/liban.la soft/protocol/libsoft.la $(RDMA_LIBS) common/libwire.la \
	common/libcommon.la $(EVENT_LIBS)

sbin_PROGRAMS += bin/sharp_an
bin_sharp_an_SOURCES = soft/an/main.c
bin_sharp_an_LDADD = $(AN_LIBS)
