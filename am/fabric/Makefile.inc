noinst_LTLIBRARIES += am/fabric/libfabric.la
am_fabric_libfabric_la_SOURCES = \
	am/fabric/array.h am/fabric/assemble.c am/fabric/builder.c am/fabric/builder.h \
	am/fabric/cluster.c am/fabric/cluster.h am/fabric/fabric.c am/fabric/fabric.h \
	am/fabric/generate.c am/fabric/generate.h am/fabric/guid_file.c am/fabric/guid_file.h \
	am/fabric/hosts.c am/fabric/hosts.h am/fabric/levels.c am/fabric/levels.h \
	am/fabric/load.c am/fabric/names.c am/fabric/names.h am/fabric/oddities.c \
	am/fabric/oddities.h am/fabric/peers.c am/fabric/peers.h am/fabric/rail_patterns.c \
	am/fabric/rail_patterns.h am/fabric/read_ibnetdiscover.c am/fabric/read_port_list.c \
	am/fabric/read_subnet_lst.c am/fabric/readers.h am/fabric/report.c am/fabric/scan.c \
	am/fabric/scan.h am/fabric/shape.c am/fabric/shape.h am/fabric/switch_kind.c \
	am/fabric/switch_kind.h am/fabric/topology.c am/fabric/topology.h \
	am/fabric/topology_nodes.c am/fabric/topology_nodes.h am/fabric/wiring.c \
	am/fabric/wiring.h am/fabric/write_ibnetdiscover.c am/fabric/write_ibsim.c \
	am/fabric/usual_rails.c am/fabric/usual_rails.h \
	am/fabric/virtual_ports.c am/fabric/virtual_ports.h
am_fabric_libfabric_la_SOURCES += am/fabric/partitions_conf.c am/fabric/partitions_conf.h \
	am/fabric/pkey_table.c am/fabric/pkey_table.h \
	am/fabric/planes.c am/fabric/planes.h am/fabric/read_iblinkinfo.c \
	am/fabric/repairs.c am/fabric/repairs.h am/fabric/without.c am/fabric/without.h
FABRIC_LIBS = am/fabric/libfabric.la common/libcommon.la

# Here, so that they are distributed even without cmocka.
EXTRA_DIST += tests/fixtures
