#include "cmd/used/causes.h"

#define ONLY_THE_REDUCER                                                                           \
    "The first communicator that spans nodes (in PyTorch, the world) takes the trees. Switch "     \
    "SHARP on only for the one that reduces: see \"PyTorch\" in users.md."

#define ONLY_THAT_STEP                                                                             \
    "To learn why, give only its lines. srun -o '%J.log' writes each step's apart."

const struct cause cause_failures[] = {
    {SIGN_NO_MANAGER, "no_manager",
     "NVIDIA's manager does not run, or these hosts cannot reach it.",
     "Tell the administrator: no job can use SHARP until NVIDIA's sharp_am runs on this subnet."},
    {SIGN_NO_DAEMON, "no_daemon", "This old libsharp needs sharpd on each host, and found none.",
     "Use a current HPC-X, which needs no sharpd."},
    {SIGN_UNKNOWN_PORT, "unknown_port", "NVIDIA's manager does not know an adapter's port.",
     "Tell the administrator: one such port fails its rail on every host of the job. Until it is "
     "mended, use other hosts."},
    {SIGN_NO_RESERVATION, "no_reservation", "NVIDIA's manager has no reservation for these hosts.",
     "Ask for SHARP with --sharp. If the job was granted, the administrator should compare "
     "sharp_am's driver and ufm_flow with UFM's settings."},
    {SIGN_NO_RESOURCE, "no_resource", "NVIDIA's manager had no tree left for an adapter.",
     "Let only one communicator ask for SHARP, and only on the adapters in SHARP_GRANT_HCAS. If "
     "the job did so, tell the administrator: the switches hold fewer trees than sharp_am counts "
     "on."},
    {SIGN_SM_PORT, "sm_port", "A rank's adapter is the one that the subnet manager runs on.",
     "Leave that host out of the job, or that adapter out of NCCL_IB_HCA."},
    {SIGN_JOB_REFUSED, "job_refused", "NVIDIA's manager refused the job, or was not reached.",
     "Check the grant with sharp_cmd why --job. SHARP_COLL_LOG_LEVEL=3 and the manager's own log "
     "give its reason."},
    {SIGN_NO_GRANT, "no_grant", "The job tried SHARP with no grant.",
     "Ask for SHARP with --sharp, and leave NCCL_COLLNET_ENABLE to it. If the job did so, "
     "sharp_cmd why --job says why it got none."},
    {SIGN_NOT_IN_TREES, "adapter_not_granted",
     "SHARP was tried on an adapter that is in none of the job's trees, and so was lost on all.",
     "Name only the adapters of SHARP_GRANT_HCAS in NCCL_IB_HCA."},
    {SIGN_ACROSS_GROUPS, "across_groups",
     "A communicator asked for SHARP on hosts that no one tree of the job joins.",
     "With groups=N, switch SHARP on only for communicators within one group. sharp_cmd jobs "
     "--json lists each group's hosts."},
    {SIGN_TREE_LOCKED, "tree_locked",
     "A streaming tree could not be locked: another communicator or job holds it.",
     ONLY_THE_REDUCER
     " If the job did so, tell the administrator: another job streams through the same switches."},
    {SIGN_GROUP_FAILED, "group_failed",
     "The job got its trees, but no group could be made on them.",
     "SHARP_COLL_LOG_LEVEL=3 and the log of NVIDIA's manager give the reason."},
    {SIGN_SPLIT_NOT_SHARED, "split_not_shared",
     "A communicator that was split from one with SHARP could not share its trees.",
     ONLY_THE_REDUCER},
    {SIGN_SPLIT_WITHOUT, "split_without_sharp",
     "A communicator that was split from one with SHARP got none: its parent holds the trees.",
     ONLY_THE_REDUCER},
    {SIGN_COLLNET_FAILED, "collnet_failed", "NCCL could not set SHARP up, and went on without it.",
     "The reason is in the log of the rank that failed, so give the logs of all ranks."},
    {SIGN_COLLECTIVE_FAILED, "collective_failed", "An operation that was handed to SHARP failed.",
     "Do not trust this run. SHARP_COLL_LOG_LEVEL=3 and the log of NVIDIA's manager give the "
     "reason."},
    {SIGN_NO_ALGORITHM, "no_algorithm", "NCCL_ALGO names an algorithm that a communicator lacks.",
     "Unset NCCL_ALGO: a communicator without SHARP cannot use CollNet."},
    {SIGN_UNEVEN_ADAPTERS, "uneven_adapters", "The ranks see different numbers of SHARP adapters.",
     "Look for a port that is down, or name the same adapters in NCCL_IB_HCA on every host."},
    {0},
};

const struct cause cause_reasons[] = {
    {SIGN_COLLNET_OFF, "collnet_off", "NCCL_COLLNET_ENABLE switched SHARP off.",
     "If the job asked with --sharp, sharp_cmd why --job says whether it got streaming trees. If "
     "it did, take the variable out of the job's script and environment."},
    {SIGN_SHARP_DISABLED, "sharp_disabled", "NCCL_SHARP_DISABLE=1 switched SHARP off.",
     "Unset it before the communicator that needs SHARP is made."},
    {SIGN_SOCKETS, "no_infiniband", "NCCL used TCP sockets, and not InfiniBand.",
     "Check NCCL_NET, NCCL_IB_DISABLE and NCCL_IB_HCA. A container needs /dev/infiniband and the "
     "verbs libraries."},
    {SIGN_ROCE, "no_infiniband", "NCCL found only RoCE adapters, and SHARP needs InfiniBand.",
     "These hosts cannot use SHARP, unless NCCL_IB_HCA hides InfiniBand adapters."},
    {SIGN_OTHER_NETWORK, "no_infiniband", "NCCL used another network than InfiniBand.",
     "SHARP does not work on that network, so this job need not ask for it."},
    {SIGN_NO_PLUGIN, "no_plugin", "NCCL did not load its SHARP plugin.",
     "Put the libnccl-net.so of HPC-X's nccl_rdma_sharp_plugin on LD_LIBRARY_PATH, and check "
     "NCCL_NET_PLUGIN and NCCL_NET."},
    {SIGN_OTHER_PLUGIN, "other_plugin", "NCCL's CollNet plugin is not the one for SHARP.",
     "Put HPC-X's nccl_rdma_sharp_plugin first on LD_LIBRARY_PATH."},
    {SIGN_TOO_FEW_NODES, "too_few_nodes", "A communicator has fewer nodes than SHARP is used for.",
     "Use more nodes, or lower NCCL_COLLNET_NODE_THRESHOLD and NCCL_SHARP_GROUP_SIZE_THRESH."},
    {SIGN_TOO_MANY_GPUS, "too_many_gpus", "A node has more ranks than NCCL's CollNet takes.",
     "Run fewer ranks on each node."},
    {SIGN_ONE_NODE, "one_node", "Every communicator is within one node.",
     "SHARP works between nodes, so this job need not ask for it."},
    {SIGN_ONE_DOMAIN, "one_nvlink_domain", "Every communicator is within one NVLink domain.",
     "NCCL uses SHARP only between domains, so this job needs no trees."},
    {SIGN_UCC_SHARED_NODE, "ucc_shared_node",
     "UCC leaves SHARP out of a team that has several processes on a node.",
     "Set UCC_CLS=basic,hier, so that one process of each node uses it, or raise "
     "UCC_TL_SHARP_TEAM_MAX_PPN."},
    {SIGN_UCC_SMALL_TEAM, "ucc_small_team", "UCC leaves SHARP out of so small a team.",
     "Use more nodes, or lower UCC_TL_SHARP_MIN_TEAM_SIZE."},
    {0},
};

const struct cause cause_not_enabled = {
    SIGN_NONE, "not_enabled", "NCCL made its communicators without trying SHARP.",
    "Ask for SHARP with --sharp, which sets NCCL_COLLNET_ENABLE=1 if streaming trees are granted. "
    "A container has to be given that variable."};
const struct cause cause_not_tried = {
    SIGN_COLLNET_ON, "not_tried", "NCCL_COLLNET_ENABLE was 1, but NCCL did not try SHARP.",
    "Check that NCCL loads its SHARP plugin, and that each GPU is near an InfiniBand adapter "
    "(NCCL_DEBUG_SUBSYS=INIT,GRAPH)."};
const struct cause cause_ucc_not_tried = {
    SIGN_UCC_CHOSE_OTHER, "ucc_not_chosen", "UCC ran its collectives over other transports.",
    "Check that UCC_TLS, UCC_CL_BASIC_TLS and ucc.conf do not exclude sharp, as UCC's sample file "
    "does."};
const struct cause cause_algorithm_forced = {SIGN_ALGORITHM_FORCED, "algorithm_forced",
                                             "NCCL_ALGO limits NCCL's choice.", "Unset it."};
const struct cause cause_not_chosen = {
    SIGN_NONE, "not_chosen", "The collectives in the logs all went another way.",
    "SHARP is chosen only where it is expected to be faster, and not for every type and operation. "
    "NCCL may choose it at middle sizes and not at the largest, so try a range: all_reduce_perf -b "
    "1M -e 1G -f 2."};
const struct cause cause_ucc_not_chosen = {
    SIGN_NONE, "not_chosen", "The collectives in the logs all went another way.",
    "UCC gives SHARP only some types and operations. Try a sum of floats over all nodes, and check "
    "UCC_TL_SHARP_TUNE."};
const struct cause cause_split_undecided = {
    SIGN_SPLIT_SILENT, "split_undecided",
    "A communicator was split from one with SHARP. It has SHARP only if it shares its parent's "
    "resources, and the logs do not show that.",
    "Add ENV to NCCL_DEBUG_SUBSYS. See \"PyTorch\" in users.md."};
const struct cause cause_unproven = {
    SIGN_SETUP_UNPROVEN, "setup_unproven",
    "These ranks got SHARP, but keep it only if the others on their host did.",
    "Give the logs of all ranks."};
const struct cause cause_nvls_undecided = {
    SIGN_NCCL_CHOSE_NVLS, "nvls_undecided",
    "NCCL chose NVLS, which uses SHARP between nodes but not within one, and the logs do not show "
    "which this was.",
    "Run the job again with the variables below."};
const struct cause cause_run_without = {
    SIGN_RUN_WITHOUT, "run_without_sharp",
    "A program in the logs ran NCCL across nodes without SHARP.", ONLY_THAT_STEP};
const struct cause cause_run_not_chosen = {
    SIGN_RUN_NOT_CHOSEN, "run_not_chosen",
    "Another program in the logs had SHARP, but its large collectives all went another way.",
    ONLY_THAT_STEP};
const struct cause cause_cut_short = {
    SIGN_SETUP_CUT, "log_ends_in_setup", "The logs end while SHARP is being set up.",
    "If the job still runs, ask again later. If it hangs there, "
    "SHARP_COLL_LOG_LEVEL=3 and the log of NVIDIA's manager give the reason."};
