bin_sharp_am_SOURCES += am/rest/service.c
