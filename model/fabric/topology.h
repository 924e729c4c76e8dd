/*
 * The fabric as Slurm's topology.conf wants it: a tree, with each node on one leaf. Hosts that
 * share their leaves on all rails become one Slurm switch; above those come the pods, then a root
 * for each part of the fabric that has no path to the others.
 */
#ifndef MODEL_FABRIC_TOPOLOGY_H
#define MODEL_FABRIC_TOPOLOGY_H

#include "model/fabric/fabric.h"

/*
 * Answers a "topology" request. Its members are all optional, and others are not looked at:
 *
 *     "hosts": HOSTLIST      only these hosts, spelt as here
 *     "guids": [GUID,...]    these ports in place of hosts, spelt as here
 *     "allow_missing": true  those that the fabric lacks get a switch of their own, not an error
 *
 *     {"switches":[{"name":"ibsw1","nodes":"n[1-4]"},...,{"name":"ibsw3","switches":"ibsw[1-2]"}],
 *      "missing":"n9","unnamed":0}
 *
 * With "blocks": true, the reply has the hosts' NVLink domains in place of switches:
 *
 *     {"blocks":[{"name":"nvl1","nodes":"n[1-18]"},...],"block_size":18,"without_domain":"n99"}
 *
 * The caller keeps the request and owns the reply. NULL on failure.
 */
json_object *fabric_topology(const struct fabric *fabric, json_object *request,
                             struct error *error);

#endif
