noinst_LTLIBRARIES += am/alloc/liballoc.la
am_alloc_liballoc_la_SOURCES = \
	am/alloc/allocator.c am/alloc/allocator.h am/alloc/bitset.h am/alloc/bounds.c \
	am/alloc/bounds.h am/alloc/capacity.c am/alloc/capacity.h am/alloc/choose.c \
	am/alloc/choose.h am/alloc/devices.c am/alloc/devices.h am/alloc/explain.c \
	am/alloc/explain.h am/alloc/graph.c am/alloc/graph.h am/alloc/grow.c am/alloc/grow.h \
	am/alloc/host_index.c am/alloc/host_index.h am/alloc/joint.c am/alloc/joint.h \
	am/alloc/ledger.c am/alloc/ledger.h am/alloc/order.c am/alloc/order.h \
	am/alloc/placement.c am/alloc/placement.h am/alloc/propose.c am/alloc/refusal.c \
	am/alloc/refusal.h am/alloc/repair.c am/alloc/search.c am/alloc/search.h \
	am/alloc/shrink.c am/alloc/state.h am/alloc/static_trees.c am/alloc/static_trees.h \
	am/alloc/wish.c
ALLOC_LIBS = am/alloc/liballoc.la $(FABRIC_LIBS)
