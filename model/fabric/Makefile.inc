noinst_LTLIBRARIES += model/fabric/libfabric.la
model_fabric_libfabric_la_SOURCES = \
	model/fabric/array.h model/fabric/assemble.c model/fabric/builder.c \
	model/fabric/builder.h model/fabric/cluster.c model/fabric/cluster.h \
	model/fabric/fabric.c model/fabric/fabric.h model/fabric/generate.c \
	model/fabric/generate.h model/fabric/guid_file.c model/fabric/guid_file.h \
	model/fabric/hosts.c model/fabric/hosts.h model/fabric/levels.c model/fabric/levels.h \
	model/fabric/informed.c model/fabric/informed.h model/fabric/node_facts.c \
	model/fabric/node_facts.h \
	model/fabric/load.c model/fabric/names.c model/fabric/names.h model/fabric/oddities.c \
	model/fabric/oddities.h model/fabric/partitions_conf.c model/fabric/partitions_conf.h \
	model/fabric/peers.c model/fabric/peers.h model/fabric/pkey_table.c \
	model/fabric/pkey_table.h model/fabric/planes.c model/fabric/planes.h \
	model/fabric/rail_patterns.c model/fabric/rail_patterns.h model/fabric/read_iblinkinfo.c \
	model/fabric/rate.c model/fabric/rate.h \
	model/fabric/read_ibnetdiscover.c model/fabric/read_port_list.c \
	model/fabric/read_subnet_lst.c model/fabric/readers.h model/fabric/repairs.c \
	model/fabric/repairs.h model/fabric/report.c model/fabric/scan.c model/fabric/scan.h \
	model/fabric/restore.c model/fabric/restore.h \
	model/fabric/shape.c model/fabric/shape.h model/fabric/switch_kind.c \
	model/fabric/switch_kind.h model/fabric/topology.c model/fabric/topology.h \
	model/fabric/topology_blocks.c model/fabric/topology_blocks.h \
	model/fabric/topology_nodes.c model/fabric/topology_nodes.h model/fabric/usual_rails.c \
	model/fabric/usual_rails.h model/fabric/virtual_ports.c model/fabric/virtual_ports.h \
	model/fabric/wiring.c model/fabric/wiring.h model/fabric/without.c \
	model/fabric/without.h model/fabric/write_ibnetdiscover.c model/fabric/write_ibsim.c
FABRIC_LIBS = model/fabric/libfabric.la model/libsettings.la common/libcommon.la

# Apart, because it starts a program, which the scheduler plugin must never do.
noinst_LTLIBRARIES += model/fabric/libdiscover.la
model_fabric_libdiscover_la_SOURCES = \
	model/fabric/discover.c model/fabric/discover.h model/fabric/survey.c \
	model/fabric/survey.h

# Here, so that they are distributed even without cmocka.
EXTRA_DIST += tests/fixtures
