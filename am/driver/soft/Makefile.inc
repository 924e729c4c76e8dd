bin_sharp_am_SOURCES += \
	am/driver/soft/channel.c am/driver/soft/channel.h \
	am/driver/soft/directory.c am/driver/soft/grants.c am/driver/soft/parts.c \
	am/driver/soft/private.h am/driver/soft/soft.c \
	am/driver/soft/violations.c am/driver/soft/violations.h
bin_sharp_am_LDADD += soft/protocol/libsoft.la
