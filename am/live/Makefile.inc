bin_sharp_am_SOURCES += am/live/service.c am/live/source.c am/live/source.h
