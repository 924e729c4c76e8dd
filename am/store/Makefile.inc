noinst_LTLIBRARIES += am/store/libstore.la
am_store_libstore_la_SOURCES = \
	am/store/state_file.c am/store/state_file.h
am_store_libstore_la_LIBADD = $(SQLITE_LIBS)
