bin_sharp_cmd_SOURCES += \
	cmd/fabric/ask.c cmd/fabric/ask.h cmd/fabric/fabric.c cmd/fabric/generate.c \
	cmd/fabric/inputs.c cmd/fabric/inputs.h cmd/fabric/topology.c cmd/fabric/verbs.c cmd/fabric/verbs.h
bin_sharp_cmd_LDADD += model/fabric/libdiscover.la $(FABRIC_LIBS)
