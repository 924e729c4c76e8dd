noinst_LTLIBRARIES += am/tenancy/libtenancy.la
am_tenancy_libtenancy_la_SOURCES = \
	am/tenancy/partitions_conf.c am/tenancy/partitions_conf.h \
	am/tenancy/pkey_table.c am/tenancy/pkeys.c am/tenancy/pkeys.h \
	am/tenancy/reservations.c am/tenancy/reservations.h \
	am/tenancy/standing.c am/tenancy/standing.h
TENANCY_LIBS = am/tenancy/libtenancy.la

bin_sharp_am_SOURCES += \
	am/server/views_tenants.c \
	am/tenancy/change.c am/tenancy/keeper.c am/tenancy/keeper.h \
	am/tenancy/service.c am/tenancy/watch.c am/tenancy/watch.h
