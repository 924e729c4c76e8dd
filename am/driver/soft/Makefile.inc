bin_sharp_am_SOURCES += am/driver/soft/soft.c
