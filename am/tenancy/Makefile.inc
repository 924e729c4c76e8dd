noinst_LTLIBRARIES += am/tenancy/libtenancy.la
am_tenancy_libtenancy_la_SOURCES = \
	am/tenancy/pkey_table.c am/tenancy/pkeys.c am/tenancy/pkeys.h \
	am/tenancy/reservations.c am/tenancy/reservations.h
TENANCY_LIBS = am/tenancy/libtenancy.la

bin_sharp_am_SOURCES += am/tenancy/service.c
