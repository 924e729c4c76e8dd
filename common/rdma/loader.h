/*
 * rdma-core's libraries, loaded when first needed, so that one build runs on nodes that lack them.
 *
 * Each is looked for by its versioned name, then by its plain one: in SHARP_RDMA_LIBDIR alone if
 * that is set, else wherever the dynamic linker looks. It then stays loaded. Any thread may call
 * these; they return NULL, with what was tried, on failure.
 */
#ifndef COMMON_RDMA_LOADER_H
#define COMMON_RDMA_LOADER_H

#include <infiniband/ibnetdisc.h>
#include <infiniband/umad.h>
#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include "common/error.h"

/* Each call is a member, named without its library's prefix. */
/* clang-format off */
#define VERBS_CALLS(X) \
    X(ibv_, get_device_list) X(ibv_, free_device_list) X(ibv_, open_device) X(ibv_, close_device) \
    X(ibv_, query_device) X(ibv_, query_port) X(ibv_, query_gid) X(ibv_, alloc_pd) \
    X(ibv_, dealloc_pd) X(ibv_, reg_mr) X(ibv_, dereg_mr) X(ibv_, create_comp_channel) \
    X(ibv_, destroy_comp_channel) X(ibv_, create_cq) X(ibv_, destroy_cq) X(ibv_, get_cq_event) \
    X(ibv_, ack_cq_events) X(ibv_, create_qp) X(ibv_, modify_qp) X(ibv_, destroy_qp) \
    X(ibv_, create_ah) X(ibv_, destroy_ah) X(ibv_, init_ah_from_wc) X(ibv_, wc_status_str)
#define CM_CALLS(X) \
    X(rdma_, create_event_channel) X(rdma_, destroy_event_channel) X(rdma_, create_id) \
    X(rdma_, destroy_id) X(rdma_, set_option) X(rdma_, bind_addr) X(rdma_, listen) \
    X(rdma_, resolve_addr) X(rdma_, resolve_route) X(rdma_, connect) X(rdma_, accept) \
    X(rdma_, get_cm_event) X(rdma_, ack_cm_event) X(rdma_, event_str)
#define UMAD_CALLS(X) \
    X(umad_, init) X(umad_, get_cas_names) X(umad_, get_ca) X(umad_, release_ca) \
    X(umad_, open_port) X(umad_, close_port) X(umad_, register2) X(umad_, get_mad) \
    X(umad_, set_addr) X(umad_, set_pkey) X(umad_, status) X(umad_, send) X(umad_, recv)
#define NETDISC_CALLS(X) X(ibnd_, discover_fabric) X(ibnd_, destroy_fabric)

#define CALL_MEMBER(prefix, name) __typeof__(prefix##name) *name; /* NOLINT(bugprone-macro-*) */
struct verbs_calls { VERBS_CALLS(CALL_MEMBER) };
struct cm_calls { CM_CALLS(CALL_MEMBER) };
struct umad_calls { UMAD_CALLS(CALL_MEMBER) };
struct netdisc_calls { NETDISC_CALLS(CALL_MEMBER) };
/* clang-format on */

const struct verbs_calls *load_verbs(struct error *error);
const struct cm_calls *load_cm(struct error *error);
const struct umad_calls *load_umad(struct error *error);
const struct netdisc_calls *load_netdisc(struct error *error);

#endif
