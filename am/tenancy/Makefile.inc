bin_sharp_am_SOURCES += am/tenancy/service.c
TENANCY_LIBS =
