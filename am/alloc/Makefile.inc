noinst_LTLIBRARIES += am/alloc/liballoc.la
am_alloc_liballoc_la_SOURCES = am/alloc/allocator.h am/alloc/placement.h
ALLOC_LIBS = am/alloc/liballoc.la $(FABRIC_LIBS)
