noinst_LTLIBRARIES += common/rdma/librdma.la
common_rdma_librdma_la_SOURCES = \
	common/rdma/adapter_name.c common/rdma/adapter_name.h \
	common/rdma/node.c common/rdma/node.h \
	common/rdma/ud.h common/rdma/ud_text.c
if HAVE_RDMA
common_rdma_librdma_la_SOURCES += \
	common/rdma/loader.c common/rdma/loader.h \
	common/rdma/ud.c \
	common/rdma/verbs_port.c common/rdma/verbs_port.h
else
common_rdma_librdma_la_SOURCES += common/rdma/absent.c
endif
common_rdma_librdma_la_LIBADD = $(RDMA_SYSTEM_LIBS)
# Put it before common/libcommon.la.
RDMA_LIBS = common/rdma/librdma.la

libsharp_libslurm_sharp_la_LIBADD += $(RDMA_LIBS)

include tests/guest/Makefile.inc
