bin_sharp_am_SOURCES += am/driver/ufm/ufm.c
