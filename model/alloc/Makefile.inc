noinst_LTLIBRARIES += model/alloc/liballoc.la
model_alloc_liballoc_la_SOURCES = \
	model/alloc/allocator.c model/alloc/allocator.h model/alloc/bitset.h \
	model/alloc/avoid.c model/alloc/drain.c model/alloc/drain.h \
	model/alloc/bounds.c model/alloc/bounds.h model/alloc/capacity.c model/alloc/capacity.h \
	model/alloc/choose.c model/alloc/choose.h model/alloc/devices.c model/alloc/devices.h \
	model/alloc/drawing.c model/alloc/drawing.h model/alloc/explain.c model/alloc/explain.h \
	model/alloc/graph.c model/alloc/graph.h model/alloc/grow.c model/alloc/grow.h \
	model/alloc/holders.c model/alloc/holders.h \
	model/alloc/host_index.c model/alloc/host_index.h model/alloc/joint.c \
	model/alloc/joint.h model/alloc/ledger.c model/alloc/ledger.h model/alloc/order.c \
	model/alloc/order.h model/alloc/placement.c model/alloc/placement.h \
	model/alloc/nvlink.c model/alloc/nvlink.h \
	model/alloc/privacy.c model/alloc/privacy.h \
	model/alloc/propose.c model/alloc/refusal.c model/alloc/refusal.h model/alloc/repair.c \
	model/alloc/search.c model/alloc/search.h model/alloc/shrink.c model/alloc/state.h \
	model/alloc/static_trees.c model/alloc/static_trees.h model/alloc/wish.c
ALLOC_LIBS = model/alloc/liballoc.la $(FABRIC_LIBS)
