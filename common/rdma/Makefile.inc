# Apart, because the plugin asks the kernel and loads no library.
noinst_LTLIBRARIES += common/rdma/libnode.la
common_rdma_libnode_la_SOURCES = common/rdma/node.c common/rdma/node.h
spank_libsite_la_LIBADD = common/rdma/libnode.la

noinst_LTLIBRARIES += common/rdma/librdma.la
common_rdma_librdma_la_SOURCES = \
	common/rdma/adapter_name.c common/rdma/adapter_name.h common/rdma/ib_port.h \
	common/rdma/service_record.c common/rdma/service_record.h \
	common/rdma/ud.h common/rdma/qkey.c
if HAVE_RDMA
common_rdma_librdma_la_SOURCES += \
	common/rdma/cm.c common/rdma/ib_port.c \
	common/rdma/loader.c common/rdma/loader.h \
	common/rdma/mad.c common/rdma/mad.h \
	common/rdma/sa.c common/rdma/ud.c \
	common/rdma/verbs_port.c common/rdma/verbs_port.h
else
common_rdma_librdma_la_SOURCES += common/rdma/absent.c
endif
common_rdma_librdma_la_LIBADD = common/rdma/libnode.la $(RDMA_SYSTEM_LIBS)
# Put it before common/libcommon.la; the service record also needs common/libwire.la.
RDMA_LIBS = common/rdma/librdma.la

libsharp_libslurm_sharp_la_SOURCES += libsharp/rdma/find.c libsharp/rdma/find.h
libsharp_libslurm_sharp_la_LIBADD += $(RDMA_LIBS)

include tests/guest/Makefile.inc
