/*
 * The fabric as a graph: switches, the cables between them, and hosts' adapter ports. It does not
 * change once built. Its parts refer to each other by index; across fabrics, identity is the GUID.
 */
#ifndef MODEL_FABRIC_FABRIC_H
#define MODEL_FABRIC_FABRIC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/error.h"
#include "common/json.h"
#include "model/settings.h"

#define FABRIC_NONE UINT32_MAX

/* Device ids of the switches that can aggregate. */
enum {
    DEVICE_SWITCH_IB2 = 0xcf08,
    DEVICE_QUANTUM = 0xd2f0,
    DEVICE_QUANTUM2 = 0xd2f2,
    DEVICE_QUANTUM3 = 0xd2f4,
};

/*
 * An XDR switch, cable or adapter has this many planes, and is one part of the graph. It carries
 * trees for as long as one plane is left; the members called lost_planes are for reports.
 */
enum {
    FABRIC_PLANES = 4
};

/* One end of a switch-to-switch cable. A cable that loops back to its own switch has no ends. */
struct fabric_end {
    uint32_t peer;  /* the switch at the other end */
    uint32_t cable; /* below fabric.cable_count; the same at both ends */
    uint8_t port, peer_port;
    uint8_t lost_planes;
    uint8_t rate; /* see rate.h */
};

struct fabric_switch {
    uint64_t guid; /* the node GUID; with planes, the system's */
    char *name;
    uint16_t device_id; /* as the file says, or as assume_aggregation_nodes does */
    bool has_aggregation_node;
    struct fabric_end *ends; /* by peer, then by port */
    uint32_t end_count;
    uint32_t level; /* 0 for a leaf; for reports and static trees, never for what can be granted */
    uint32_t adapter_count;
    bool has_looped_cable;
    uint8_t looped_cable_count;
    bool has_planes;
    uint8_t lost_planes, lost_aggregation_planes;
    bool is_kind_assumed;  /* from its ports or its planes, since the file has no device id */
    bool should_aggregate; /* it has had an aggregation node, or its adapters are known for rails */
};

/* A connected adapter port that is no aggregation node. */
struct fabric_adapter {
    uint64_t guid; /* the port GUID */
    uint64_t node_guid;
    uint32_t host;         /* FABRIC_NONE if unnamed */
    uint32_t switch_index; /* FABRIC_NONE if it is cabled to another adapter */
    uint8_t switch_port;
    uint8_t port;
    char *name;        /* as the host calls it: "mlx5_0"; if it is unnamed, its description */
    bool ignored;      /* never a member of a tree */
    bool has_namesake; /* another port claims the same host, name and number, so it is no rail */
    bool is_misnamed;  /* the host map has it, but by what is no host's name */
    bool is_host_mapped, is_name_mapped; /* the host map gives these, so no node's report does */
    bool is_down;                        /* its node says so; it is then `ignored` as well */
    bool lacks_aggregation; /* it would be a rail, if its leaf had an aggregation node */
    uint8_t lost_planes;
    uint8_t rate;       /* see rate.h */
    uint16_t device_id; /* 0 if unknown */
};

enum {
    FABRIC_GPU_RAILS = 8
};

/* The rails that are up and nearest to a GPU. The first is the one that NCCL would rather take. */
struct fabric_gpu {
    uint32_t rails[FABRIC_GPU_RAILS]; /* indexes in fabric.adapters */
    uint32_t rail_count;              /* 0 if its rails are down, or it has none */
};

struct fabric_host {
    char *name;
    /* Its adapters that are rails (chosen by the settings, not ignored), by name: hca9, hca10. */
    uint32_t *rails;
    uint32_t rail_count;
    uint32_t usual_rails;   /* more than rail_count while some are down; see usual_rails.h */
    uint32_t adapter_count; /* rails or not: the others follow the rails in that array */
    uint32_t rails_without_aggregation; /* of those that are down, the ones whose leaf is why */
    /* The rest is what its node has reported, and zero without a report; see informed.h. */
    bool has_report;
    bool has_other_ports;    /* active RDMA ports that are no rails, and that NCCL might pick */
    struct fabric_gpu *gpus; /* in the order of Slurm's GRES indexes */
    uint32_t gpu_count;
    uint32_t nvlink_domain; /* 0 for none; else from 1 to host_count, and only for this fabric */
};

/* An SR-IOV port. Trees and limits know only the physical port beneath it. */
struct fabric_virtual_port {
    uint64_t guid;
    uint32_t adapter;
};

/* The GUID of one plane, and that of the whole switch or port. */
struct fabric_alias {
    uint64_t guid, whole;
};

/* Switches and adapters are sorted by GUID, hosts by name: the file's order changes nothing. */
struct fabric {
    struct fabric_switch *switches;
    uint32_t switch_count;
    struct fabric_adapter *adapters;
    uint32_t adapter_count;
    struct fabric_host *hosts;
    uint32_t host_count;
    struct fabric_virtual_port *virtual_ports; /* by GUID */
    uint32_t virtual_port_count;
    uint32_t cable_count;
    uint32_t configured_rails;    /* how many the site says that a host has; 0 if it does not say */
    uint32_t looped_cable_count;  /* not among cable_count */
    struct fabric_alias *aliases; /* by GUID */
    uint32_t alias_count;
};

/* Reads topology_file and applies the other fabric settings. NULL on failure. */
struct fabric *fabric_load(const struct settings *settings, struct error *error);
/* The same from bytes in memory. The name is for messages; NULL settings are the defaults. */
struct fabric *fabric_from_text(const char *name, const char *bytes, size_t count,
                                const struct settings *settings, struct error *error);
/* The file as a net file for ibsim, with its port GUIDs. The caller frees it; NULL on failure. */
char *fabric_file_for_ibsim(const char *path, struct error *error);
void fabric_free(struct fabric *fabric);
/* Frees only the hosts and the adapters, for a fabric that borrows its other parts. */
void fabric_free_hosts(struct fabric *fabric);

/*
 * Each returns an index, or FABRIC_NONE. A virtual port's GUID finds its physical port, and a
 * plane's the whole. A host's name matches whatever its case or domain.
 */
uint32_t fabric_find_switch(const struct fabric *fabric, uint64_t guid);
uint32_t fabric_find_adapter(const struct fabric *fabric, uint64_t port_guid);
uint32_t fabric_find_host(const struct fabric *fabric, const char *name);
/* For a plane's GUID, that of its switch or port; any other is returned as it is. */
uint64_t fabric_whole_guid(const struct fabric *fabric, uint64_t guid);
/* Whether fabric_find_host finds nothing because the name is in several domains. */
bool fabric_host_is_ambiguous(const struct fabric *fabric, const char *name);

/*
 * Counts, shape, rails, repairs and oddities, as `sharp_cmd fabric --json` prints them. The caller
 * owns it; without memory it is NULL or spoilt.
 */
json_object *fabric_report(const struct fabric *fabric);

#endif
