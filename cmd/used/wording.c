/*
 * Several lines look like success and are none:
 *
 *   NET/IB : Using [0]mlx5_0:1/IB/SHARP    the adapter could do it
 *   16 collnet channels                    repeats the number of ordinary channels
 *   CollNet 01/0 : 1 [receive] via COLLNET printed before the attempt; 01 is a GPU, not a channel
 *   SHARP rank 0/4 initialized on          one rank has a job, and has yet to make its group
 *   NVLS multicast, NVLink SHARP           NVSwitch's reduction, within a node
 *   TL_SHARP DEBUG initialized tl context  no team has a tree yet
 *
 * Likewise "Failed to find ncclCollNetPlugin_v9 symbol" is no failure: older ones are tried next.
 */
#include "cmd/used/wording.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cmd/used/programs.h"
#include "cmd/used/setup.h"
#include "common/error.h"

enum {
    MAX_MESSAGE = 480, /* more than any message that has a rule */
    MAX_HEADER = 400,  /* with a launcher's prefix, a time, and a source file's name */
};

#define STARTS(text, literal) (!memcmp(text, literal, sizeof(literal) - 1))
#define FOLLOWS(text, literal) STARTS((text) - (sizeof(literal) - 1), literal)

/* Who wrote a line. The process is NULL unless the header was whole. */
struct writer {
    struct log_process *process;
    unsigned gpu;
};

struct message {
    struct evidence *evidence;
    struct log_process *process; /* or NULL, and then so is the rank */
    struct log_rank *rank;
    char text[MAX_MESSAGE + 1];
};

struct rule {
    const char *start;
    size_t length;
    enum sign sign;
    enum sign (*read)(struct message *message, const char *rest); /* decides instead, if set */
};

#define RULE(start, sign)                                                                          \
    {                                                                                              \
        start, sizeof(start) - 1, sign, NULL                                                       \
    }
#define READ(start, read)                                                                          \
    {                                                                                              \
        start, sizeof(start) - 1, SIGN_NONE, read                                                  \
    }

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_letter(char c)
{
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

static bool ends_line(char c)
{
    return c == '\n' || c == '\r';
}

static size_t line_length(const char *text)
{
    const char *end = memchr(text, '\n', MAX_MESSAGE);
    size_t length = end ? (size_t)(end - text) : MAX_MESSAGE;

    end = memchr(text, '\r', length);
    return end ? (size_t)(end - text) : length;
}

/* The start of the line that `at` is in, or of as much of it as a header can take. */
static const char *line_start(const char *at)
{
    const char *start = memrchr(at - MAX_HEADER, '\n', MAX_HEADER);

    start = start ? start + 1 : at - MAX_HEADER;
    const char *later = memrchr(start, '\r', (size_t)(at - start));
    return later ? later + 1 : start;
}

/* Moves *end back over a number and the separator before it. */
static bool number_before(const char **end, char separator, uint64_t *number)
{
    const char *at = *end;
    uint64_t scale = 1;

    for (*number = 0; is_digit(at[-1]) && *end - at < 10; scale *= 10)
        *number += scale * (uint64_t)(*--at - '0');
    if (at == *end || at[-1] != separator)
        return false;
    *end = at - 1;
    return true;
}

/* Both libraries print the host's name without its domain. */
static struct log_process *process_before(struct evidence *evidence, const char *end, uint64_t pid)
{
    const char *name = end;

    while (end - name <= EVIDENCE_MAX_NAME &&
           (is_letter(name[-1]) || is_digit(name[-1]) || name[-1] == '-' || name[-1] == '_'))
        name--;
    if (name == end)
        return NULL;
    struct log_process *known = evidence_find_process(evidence, name, (size_t)(end - name), pid);
    if (known)
        return known;
    const char *start = line_start(name);
    bool torn = name - start > 5 && memmem(start, (size_t)(name - start), "NCCL ", 5);
    return evidence_add_process(evidence, name, (size_t)(end - name), pid, torn);
}

/* Reads "HOST:PID:TID [DEVICE] " before `tag`. A warning has its source's place in between. */
static struct writer nccl_writer(struct evidence *evidence, const char *tag, bool warning)
{
    struct writer writer = {0};
    const char *at = tag;
    uint64_t pid, thread;

    while (warning && !FOLLOWS(at, "] ") && !ends_line(at[-1]) && tag - at < MAX_HEADER)
        at--;
    if (!FOLLOWS(at, "] "))
        return writer;
    const char *device = at - (at[-4] == '[' ? 4 : 5);
    if (!STARTS(device - 1, " ["))
        return writer;
    for (const char *digit = device + 1; is_digit(*digit); digit++)
        writer.gpu = 10 * writer.gpu + (unsigned)(*digit - '0');
    at = device - 1;
    if (number_before(&at, ':', &thread) && number_before(&at, ':', &pid))
        writer.process = process_before(evidence, at, pid);
    return writer;
}

/* Reads libsharp's "[HOST:RANK:PID - FILE:LINE]" on the line before `at`. */
static struct log_process *libsharp_writer(struct evidence *evidence, const char *at)
{
    const char *start = line_start(at);
    const char *end = memmem(start, (size_t)(at - start), " - ", 3);
    uint64_t pid, rank;

    if (!end || !number_before(&end, ':', &pid) || !number_before(&end, ':', &rank))
        return NULL;
    return process_before(evidence, end, pid);
}

/* Reads the last "[HOST:PID  :THREAD]" on the line before `at`. */
static struct log_process *ucc_writer(struct evidence *evidence, const char *at)
{
    const char *start = line_start(at);

    while ((at = memrchr(start, ']', (size_t)(at - start)))) {
        const char *end = memrchr(start, ':', (size_t)(at - start));
        uint64_t pid;
        while (end && end > start && end[-1] == ' ')
            end--;
        if (end && number_before(&end, ':', &pid))
            return process_before(evidence, end, pid);
    }
    return NULL;
}

/* Which collective NCCL chose */

/*
 * Finds the communicator of the call that this process logged last, as "NAME: opCount ... count N
 * ... comm ADDRESS". Calls that were grouped are logged together, so the size must fit as well.
 */
static int last_call_spans_nodes(struct evidence *evidence, struct log_process *process,
                                 const char *tag, uint64_t bytes)
{
    const char *oldest = tag - WORDING_BEHIND + 4 * MAX_HEADER;

    if (!evidence->signs[SIGN_NCCL_CALL].count)
        return -1;
    for (const char *end = tag; (end = memrchr(oldest, '[', (size_t)(end - oldest)));) {
        if (!STARTS(end, "[nranks="))
            continue;
        const char *start = line_start(end);
        const char *call = memmem(start, (size_t)(end - start), "NCCL INFO ", 10);
        if (!call || nccl_writer(evidence, call, false).process != process)
            continue;
        const char *count = memmem(call, (size_t)(end - call), " count ", 7);
        const char *comm = memmem(call, (size_t)(end - call), " comm 0x", 8);
        uint64_t elements = count ? strtoull(count + 7, NULL, 10) : 0;
        if (!comm || !elements || bytes % elements)
            return -1;
        const struct log_communicator *communicator =
            evidence_find_communicator(evidence, process, strtoull(comm + 6, NULL, 16));
        if (!communicator)
            return -1;
        return communicator->nodes > 1;
    }
    return -1;
}

/* NVLS goes through SHARP between nodes, but one node's communicator logs the same word. */
static enum sign read_nvls(struct evidence *evidence, struct log_process *process, const char *tag,
                           uint64_t bytes)
{
    int spans = -1;

    if (process && process->leads_one_node && process->leads_several_nodes)
        spans = last_call_spans_nodes(evidence, process, tag, bytes);
    else if (process && (process->leads_one_node || process->leads_several_nodes))
        spans = process->leads_several_nodes;
    if (spans > 0 && (process->key.host->signs & SIGN_BIT(SIGN_ADAPTER_OPENED)))
        return SIGN_NCCL_CHOSE_SHARP;
    return spans ? SIGN_NCCL_CHOSE_NVLS : SIGN_NCCL_CHOSE_OTHER;
}

#define LARGE_COLLECTIVE_BYTES (UINT64_C(1) << 20)

/* Reads "N Bytes -> Algo A proto ". A is a number up to NCCL 2.23, and a name from 2.24. */
static void read_choice(struct evidence *evidence, const char *tag, const char *text,
                        const char *size)
{
    const char *name = size;
    uint64_t bytes = 0;

    while (is_digit(*name) && name - size < 19)
        bytes = bytes * 10 + (uint64_t)(*name++ - '0');
    if (!STARTS(name, " Bytes -> Algo "))
        return;
    name += strlen(" Bytes -> Algo ");
    /* A torn NVLS_TREE must not pass for NVLS, so the next word has to be there too. */
    const char *end = memchr(name, ' ', sizeof "COLLNET_DIRECT");
    if (!end || !STARTS(end, " proto "))
        return;
    bool collnet = STARTS(name, "COLLNET_DIRECT ") || STARTS(name, "COLLNET_CHAIN ") ||
                   STARTS(name, "2 ") || STARTS(name, "3 ");
    bool nvls = STARTS(name, "NVLS ") || STARTS(name, "4 ");
    struct log_process *process = NULL;
    /* Nobody expects SHARP for a barrier, so small collectives do not count against a program. */
    if (collnet || nvls || bytes >= LARGE_COLLECTIVE_BYTES)
        process = nccl_writer(evidence, tag, false).process;
    enum sign sign = collnet ? SIGN_NCCL_CHOSE_SHARP
                     : nvls  ? read_nvls(evidence, process, tag, bytes)
                             : SIGN_NCCL_CHOSE_OTHER;
    evidence_note(evidence, sign, process, text, (size_t)(end - text));
    if (sign != SIGN_NCCL_CHOSE_NVLS && STARTS(text, "AllReduce: "))
        evidence_note_size(evidence, bytes, sign == SIGN_NCCL_CHOSE_SHARP);
}

/* NCCL's set-up */

static enum sign read_version(struct message *message, const char *rest)
{
    char *version = message->evidence->nccl_version;
    size_t length = strspn(rest, "0123456789.");

    if (!*version && length < sizeof message->evidence->nccl_version && rest[length] == '+')
        memcpy(version, rest, length);
    return SIGN_NONE;
}

static bool number_after(const char *text, const char *label, uint64_t *number)
{
    const char *at = strstr(text, label);
    char *end;

    if (!at)
        return false;
    *number = strtoull(at + strlen(label), &end, 0);
    return *end == ' ';
}

static bool is_across_nodes(const struct log_rank *rank)
{
    return rank && rank->setup.communicator && rank->setup.communicator->nodes > 1;
}

static enum sign read_completion(struct message *message, const char *rest)
{
    uint64_t ranks = 0, parent = 0, id;

    if (number_after(rest, " nranks ", &ranks))
        evidence_note(message->evidence, ranks > 1 ? SIGN_SEVERAL_RANKS : SIGN_ONE_RANK,
                      message->process, message->text, strlen(message->text));
    (void)number_after(rest, " parent ", &parent);
    if (!parent && is_across_nodes(message->rank) && number_after(rest, " commId ", &id))
        programs_join(message->evidence, message->process, id, message->text);
    setup_finish(message->evidence, message->rank, parent, message->text);
    return SIGN_NCCL_READY;
}

static enum sign read_communicator(struct message *message, const char *rest)
{
    uint64_t rank, ranks, nodes, local_rank = 0;

    /* What follows a tear is another rank's line, which is read on its own. */
    char *tear = strstr(message->text, " NCCL ");
    if (tear)
        *tear = '\0';
    if (strstr(rest, " - Init COMPLETE"))
        return read_completion(message, rest);
    if (!number_after(rest, " rank ", &rank) || !number_after(rest, " nRanks ", &ranks) ||
        !number_after(rest, " nNodes ", &nodes) || ranks < 2)
        return SIGN_NONE;
    (void)number_after(rest, " localRank ", &local_rank);
    setup_begin(message->evidence, message->rank, strtoull(rest, NULL, 16), nodes, local_rank);
    if (message->process && !rank) {
        message->process->leads_several_nodes |= nodes > 1;
        message->process->leads_one_node |= nodes <= 1;
    }
    if (nodes > 1)
        return SIGN_SEVERAL_NODES;
    if (strstr(rest, " MNNVL 1"))
        return SIGN_ONE_DOMAIN;
    return SIGN_ONE_NODE;
}

static enum sign read_collnet_enable(struct message *message, const char *rest)
{
    (void)message;
    return STARTS(rest, "1.") ? SIGN_COLLNET_ON : strchr(rest, '.') ? SIGN_COLLNET_OFF : SIGN_NONE;
}

static enum sign read_variable(struct message *message, const char *rest)
{
    (void)message;
    if (strstr(rest, " set by environment to "))
        return SIGN_VARIABLES_LOGGED;
    return SIGN_NONE;
}

static enum sign read_network(struct message *message, const char *rest)
{
    /* The clouds' and Slingshot's. An unknown name may be a torn one, or InfiniBand's. */
    static const char *const others[] = {"AWS Libfabric", "Libfabric",     "OFI",
                                         "FasTrak",       "GPUDirectTCPX", "gIB"};

    (void)message;
    if (!strcmp(rest, "IB"))
        return SIGN_NO_PLUGIN;
    if (!strcmp(rest, "Socket"))
        return SIGN_SOCKETS;
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (!strncmp(rest, others[i], strlen(others[i])))
            return SIGN_OTHER_NETWORK;
    return SIGN_NONE;
}

static void name_device(struct message *message, const char *number, const char *name)
{
    unsigned long device = strtoul(number, NULL, 10);

    if (message->process && device < EVIDENCE_MAX_ADAPTERS)
        message->process->adapter_of_device[device] =
            evidence_adapter(message->evidence, message->process->key.host, name);
}

/* Reads "[0]mlx5_0:1/IB/SHARP [1]mlx5_1:1/RoCE [RO]; OOB". Only the plugin adds "/SHARP". */
static enum sign read_devices(struct message *message, const char *rest)
{
    char number[3], name[EVIDENCE_MAX_NAME + 1], link[16];
    bool infiniband = false, roce = false;
    int used = 0;

    while (sscanf(rest, " [%2[0-9]]%64[A-Za-z0-9_.-]:%*1[1-9]/%15[A-Za-z/]%n", number, name, link,
                  &used) == 3) {
        infiniband |= STARTS(link, "IB");
        roce |= !strcmp(link, "RoCE");
        if (!strcmp(link, "IB/SHARP"))
            name_device(message, number, name);
        rest += used;
    }
    if (infiniband)
        return SIGN_INFINIBAND;
    /* A list that was torn may have gone on with InfiniBand. */
    if (roce && (STARTS(rest, " [RO]; OOB") || STARTS(rest, " ; OOB")))
        return SIGN_ROCE;
    return SIGN_NONE;
}

/* Reads "Enabled for HCA 0 'mlx5_4'". */
static enum sign read_device(struct message *message, const char *rest)
{
    char number[3], name[EVIDENCE_MAX_NAME + 1];
    int used = 0;

    if (sscanf(rest, "%*s for HCA %2[0-9] '%64[A-Za-z0-9_.-]'%n", number, name, &used) == 2 && used)
        name_device(message, number, name);
    return SIGN_NONE;
}

static enum sign read_plugin(struct message *message, const char *rest)
{
    (void)message;
    if (strstr(rest, "Loaded coll")) {
        /* From 2.26.2 to 2.27.7 this line has the name of the network plugin in the same file. */
        if (strstr(rest, " plugin SHARP ") || strstr(rest, " plugin NCCL RDMA Plugin") ||
            strstr(rest, " plugin IBext"))
            return SIGN_PLUGIN_LOADED;
        if (strstr(rest, " (v") && !strstr(rest, "NCCL INFO"))
            return SIGN_OTHER_PLUGIN;
        return SIGN_NONE;
    }
    if (strstr(rest, "No plugin found") || strstr(rest, "Could not find") ||
        strstr(rest, "Using internal network") || strstr(rest, "find ncclCollNetPlugin symbol"))
        return SIGN_NO_PLUGIN;
    return SIGN_NONE;
}

/* Reads "0/4 initialized on mlx5_0:1,mlx5_1:1". The plugin has yet to make its group. */
static enum sign read_adapters(struct message *message, const char *rest)
{
    const char *list = strstr(rest, " initialized on ");

    if (!list)
        return SIGN_NONE;
    list += strlen(" initialized on ");
    for (bool more = message->process != NULL; more;) {
        char name[EVIDENCE_MAX_NAME + 1];
        int used = 0;
        /* Without its port and the end of the list, it may be the front of a torn name. */
        if (sscanf(list, "%64[A-Za-z0-9_.-]:%*1[1-9]%n", name, &used) != 1 || !used ||
            (list[used] && list[used] != ','))
            break;
        setup_open_adapter(message->evidence, message->rank, name);
        more = list[used] == ',';
        list += used + more;
    }
    return SIGN_ADAPTER_OPENED;
}

/* Reads "01/0 : 9 [receive] via COLLNET/SHARP/2", which ends in the plugin's device. */
static enum sign read_channel(struct message *message, const char *rest)
{
    char way[8], device[3];

    if (STARTS(rest, "currently only supports"))
        return SIGN_TOO_MANY_GPUS;
    if (STARTS(rest, "is not supported or fails"))
        return SIGN_NO_ALGORITHM;
    if (sscanf(rest, "%*[0-9]/%*[0-9] : %*[0-9] [%7[a-z]] via COLLNET/SHARP/%2[0-9]", way,
               device) != 2)
        return SIGN_NONE;
    if (!strcmp(way, "send"))
        return SIGN_CHANNEL_MADE;
    setup_ask(message->rank, strtoul(device, NULL, 10));
    return SIGN_ASKED;
}

static enum sign read_rank(struct message *message, const char *rest)
{
    (void)message;
    return STARTS(rest + strspn(rest, "0123456789"), " Connected CollNet") ? SIGN_NCCL_CONNECTED
                                                                           : SIGN_NONE;
}

static enum sign read_node_threshold(struct message *message, const char *rest)
{
    (void)message;
    if (!strstr(rest, "less than CollNet node threshold"))
        return SIGN_NONE;
    return STARTS(rest, "1 nodes") ? SIGN_ONE_NODE : SIGN_TOO_FEW_NODES;
}

/* The reasons in words are those of our own libsharp_coll. */
static enum sign read_job_failure(struct message *message, const char *rest)
{
    (void)message;
    if (strstr(rest, "this job has no grant"))
        return SIGN_NO_GRANT;
    return SIGN_JOB_REFUSED;
}

static enum sign read_group_failure(struct message *message, const char *rest)
{
    (void)message;
    if (strstr(rest, "lock failed") || strstr(rest, "(-18)") ||
        strstr(rest, "another group streams"))
        return SIGN_TREE_LOCKED;
    if (strstr(rest, "is in none of the job's trees"))
        return SIGN_NOT_IN_TREES;
    if (strstr(rest, "no tree joins these ranks' hosts"))
        return SIGN_ACROSS_GROUPS;
    if (strstr(rest, "another rank has failed"))
        return SIGN_COLLNET_FAILED;
    return SIGN_GROUP_FAILED;
}

static enum sign read_small_team(struct message *message, const char *rest)
{
    (void)message;
    return strstr(rest, "is too small") ? SIGN_UCC_SMALL_TEAM : SIGN_NONE;
}

static const struct rule nccl_rules[] = {
    RULE("Allreduce count:", SIGN_PLUGIN_COLLECTIVE),
    RULE("Allgather size:", SIGN_PLUGIN_COLLECTIVE),
    RULE("ReduceScatter bytesPerRank:", SIGN_PLUGIN_COLLECTIVE),
    READ("CollNet ", read_channel),
    READ("comm ", read_communicator),
    READ("ncclComm", read_communicator),
    READ("rank ", read_rank),
    RULE("Connected collnet + chain", SIGN_NCCL_CONNECTED),
    RULE("Connected Collnet Chains", SIGN_NCCL_CONNECTED),
    READ("SHARP rank ", read_adapters),
    READ("Sharp rank ", read_adapters),
    READ("NET/Plugin", read_plugin),
    READ("NET/IB : Using ", read_devices),
    READ("NET/SHARP : GPU Direct RDMA ", read_device),
    RULE("threadThresholds ", SIGN_SETUP_OVER),
    RULE("Init timings", SIGN_SETUP_OVER),
    READ("Using network ", read_network),
    READ("NCCL_COLLNET_ENABLE set by environment to ", read_collnet_enable),
    RULE("NCCL_ALGO set by environment to ", SIGN_ALGORITHM_FORCED),
    RULE("NCCL_COMM_SPLIT_SHARE_RESOURCES set by environment to 1", SIGN_SPLITS_SHARE),
    RULE("Comm config Split share set to 1", SIGN_SPLITS_SHARE),
    RULE("Comm config ", SIGN_VARIABLES_LOGGED),
    READ("NCCL_", read_variable),
    READ("Communicator has ", read_node_threshold),
    RULE("Cannot initialize CollNet", SIGN_COLLNET_FAILED),
    RULE("Child comms (nRanks ", SIGN_SPLIT_NOT_SHARED),
    RULE("Detected mixed local CollNet device counts", SIGN_UNEVEN_ADAPTERS),
    RULE("Error : no algorithm/protocol available", SIGN_NO_ALGORITHM),
    RULE("No algorithm/protocol available", SIGN_NO_ALGORITHM),
    RULE("sharp_coll_caps_query failed", SIGN_JOB_REFUSED),
    {0},
};

/* These count even where a tear took their header, and when another library repeats them. */
static const struct rule plugin_rules[] = {
    READ("SHARP coll init error", read_job_failure),
    RULE("SHARPD_OP_CREATE_JOB failed", SIGN_JOB_REFUSED),
    READ("SHARP group create", read_group_failure),
    RULE("SHARP: Set to disable", SIGN_SHARP_DISABLED),
    RULE("SHARP: Group size:", SIGN_TOO_FEW_NODES),
    RULE("SHARP allreduce failed", SIGN_COLLECTIVE_FAILED),
    RULE("SHARP Allgather failed", SIGN_COLLECTIVE_FAILED),
    RULE("SHARP reduce_scat", SIGN_COLLECTIVE_FAILED),
    RULE("SHARP regmr failed", SIGN_COLLECTIVE_FAILED),
    {0},
};

/* What follows "TL_SHARP LEVEL ". */
static const struct rule ucc_rules[] = {
    RULE("initialized tl team", SIGN_UCC_CONNECTED),
    READ("failed to initialize SHARP", read_job_failure),
    RULE("sharp_coll_caps_query failed", SIGN_JOB_REFUSED),
    READ("sharp group create failed", read_group_failure),
    RULE("sharp_coll_do_allreduce_nb failed", SIGN_COLLECTIVE_FAILED),
    RULE("sharp_coll_do_barrier_nb failed", SIGN_COLLECTIVE_FAILED),
    RULE("sharp_coll_do_bcast_nb failed", SIGN_COLLECTIVE_FAILED),
    RULE("sharp_coll_do_allgather_nb failed", SIGN_COLLECTIVE_FAILED),
    RULE("sharp_coll_do_reduce_scatter_nb failed", SIGN_COLLECTIVE_FAILED),
    RULE("sharp team not supported with ppn", SIGN_UCC_SHARED_NODE),
    READ("team size ", read_small_team),
    {0},
};

static const struct rule *find_rule(const struct rule *rule, const char *text)
{
    for (; rule->start; rule++)
        if (!memcmp(text, rule->start, 4) && !memcmp(text, rule->start, rule->length))
            return rule;
    return NULL;
}

static void apply(const struct rule *rule, struct evidence *evidence, struct writer writer,
                  const char *text)
{
    struct log_rank *rank = setup_rank(evidence, writer.process, writer.gpu);
    size_t length = line_length(text);
    enum sign sign = rule->sign;

    if (rule->read) {
        struct message message = {evidence, writer.process, rank, {0}};
        memcpy(message.text, text, length);
        for (size_t end = length; end > rule->length && message.text[end - 1] == ' ';)
            message.text[--end] = '\0';
        sign = rule->read(&message, message.text + rule->length);
    }
    if (sign == SIGN_NONE)
        return;
    evidence_note(evidence, sign, writer.process, text, length);
    setup_follow(rank, sign);
}

/* `tag` is at "NCCL". Most of a long log is one line for each call, so those leave first. */
static void read_nccl(struct evidence *evidence, const char *tag)
{
    static const struct rule version = READ("NCCL version ", read_version);
    const char *text = tag + strlen("NCCL INFO ");
    bool warning = STARTS(tag, "NCCL WARN ");

    if (STARTS(tag, "NCCL INFO ")) {
        evidence->signs[SIGN_NCCL_INFO].count++;
        const char *colon = memchr(text, ':', sizeof "ReduceScatter");
        if (colon && STARTS(colon, ": opCount")) {
            evidence->signs[SIGN_NCCL_CALL].count++;
            return;
        }
        if (is_digit(*text)) {
            read_choice(evidence, tag, text, text);
            return;
        }
        if (colon && is_letter(colon[-1]) && colon[1] == ' ' && is_digit(colon[2])) {
            read_choice(evidence, tag, text, colon + 2);
            return;
        }
        /* A process logs this once, before its first communicator. */
        if (STARTS(text, "NCCL version ")) {
            programs_begin_process(nccl_writer(evidence, tag, false).process);
            return;
        }
    } else if (!warning) {
        if (STARTS(tag, "NCCL version "))
            apply(&version, evidence, (struct writer){0}, tag);
        return;
    }
    const struct rule *rule = find_rule(nccl_rules, text);
    /* As a remark, the uneven count is one that the user has told NCCL to ignore. */
    if (rule && (warning || rule->sign != SIGN_UNEVEN_ADAPTERS))
        apply(rule, evidence, nccl_writer(evidence, tag, warning), text);
}

static void read_plugin_line(struct evidence *evidence, const char *text)
{
    const struct rule *rule = find_rule(plugin_rules, text);
    struct writer writer = {0};
    const char *tag = text;

    if (!rule)
        return;
    if (FOLLOWS(tag, "NET/IB : ") || FOLLOWS(tag, "NET/IB :"))
        tag -= strlen("NET/IB :") + (tag[-1] == ' ');
    tag -= strlen("NCCL WARN ");
    if (STARTS(tag, "NCCL "))
        writer = nccl_writer(evidence, tag, true);
    apply(rule, evidence, writer, text);
}

/* UCC */

/* Reads the end of a coll_init line: "CL_HIER {TL_UCP, TL_SHARP}, team_id 1". */
static void read_ucc_choice(struct evidence *evidence, const char *layer)
{
    const char *open = memchr(layer, '{', sizeof "CL_DOCA_UROM {");
    const char *close = open ? memchr(open, '}', 64) : NULL;

    if (!close || !STARTS(open, "{TL_") || !STARTS(close, "}, team_id"))
        return;
    bool sharp = FOLLOWS(close, "TL_SHARP") || memmem(open, (size_t)(close - open), "TL_SHARP,", 9);
    /* What UCC hands to NCCL shows in NCCL's own lines. */
    if (sharp || !STARTS(open, "{TL_NCCL}"))
        evidence_note(evidence, sharp ? SIGN_UCC_CHOSE_SHARP : SIGN_UCC_CHOSE_OTHER,
                      sharp ? ucc_writer(evidence, layer) : NULL, layer,
                      (size_t)(close + 1 - layer));
}

/* `name` is at "TL_SHARP": the author of a line, or an entry in a team's table of scores. */
static void read_ucc_line(struct evidence *evidence, const char *name)
{
    const char *text = name + strlen("TL_SHARP");

    if (*text == ':' && FOLLOWS(name, "}:")) {
        evidence_note(evidence, SIGN_UCC_CONNECTED, ucc_writer(evidence, name), name,
                      line_length(name));
    } else if (*text == ' ') {
        text += strlen(" DEBUG ");
        for (int indent = 0; indent < 16 && *text == ' '; indent++)
            text++;
        const struct rule *rule = find_rule(ucc_rules, text);
        if (rule)
            apply(rule, evidence, (struct writer){.process = ucc_writer(evidence, name)}, text);
    }
}

/* NVIDIA's libsharp and HCOLL have no public source. These words are from their users' logs. */

static void read_hcoll_line(struct evidence *evidence, const char *text)
{
    size_t length = line_length(text);

    if (!STARTS(text, "Failed to initialize SH"))
        return;
    evidence_note(evidence, SIGN_JOB_REFUSED, NULL, text, length);
    if (memmem(text, length, "Cannot connect to SHArPD", strlen("Cannot connect to SHArPD")))
        evidence_note(evidence, SIGN_NO_DAEMON, NULL, text, length);
}

static void read_libsharp_reason(struct evidence *evidence, const char *pair)
{
    const char *text = pair;
    enum sign sign;

    if (STARTS(pair, "No Aggregation Manager")) {
        sign = SIGN_NO_MANAGER;
    } else if (STARTS(pair, "Unknown port")) {
        sign = SIGN_UNKNOWN_PORT;
    } else if (STARTS(pair, "No resource") && !is_letter(pair[strlen("No resource")])) {
        sign = SIGN_NO_RESOURCE;
    } else if (STARTS(pair, "No reservation")) {
        sign = SIGN_NO_RESERVATION;
    } else if (STARTS(pair, "SM") && FOLLOWS(pair, "port is used by ")) {
        sign = SIGN_SM_PORT;
        text -= strlen("port is used by ");
    } else {
        return;
    }
    evidence_note(evidence, sign, NULL, text, line_length(text));
    /* Other programs have such words too, so they are a refusal only in libsharp's own sentence. */
    const char *start = line_start(text);
    if (sign == SIGN_NO_MANAGER ||
        memmem(start, (size_t)(text - start), "Begin job id", strlen("Begin job id")))
        evidence_note(evidence, SIGN_JOB_REFUSED, libsharp_writer(evidence, text), text,
                      line_length(text));
}

/* `text` is at "INFO [group#:1] ... tree_type:SAT", which a group's first rank logs. */
static void read_libsharp_group(struct evidence *evidence, const char *text)
{
    size_t length = line_length(text);

    if (memmem(text, length, " tree_type:", strlen(" tree_type:")))
        evidence_note(evidence, SIGN_GROUP_MADE, libsharp_writer(evidence, text), text, length);
}

void wording_read(struct evidence *evidence, const char *pair)
{
    if (STARTS(pair - 2, "NCCL "))
        read_nccl(evidence, pair - 2);
    else if (STARTS(pair - 2, "; CL_"))
        read_ucc_choice(evidence, pair);
    else if (STARTS(pair - 6, "TL_SHARP"))
        read_ucc_line(evidence, pair - 6);
    else if (STARTS(pair - 12, "[LOG_CAT_SHARP] "))
        read_hcoll_line(evidence, pair + strlen("RP] "));
    else if (STARTS(pair - 3, "SHARP"))
        read_plugin_line(evidence, pair - 3);
    else if (STARTS(pair - 10, "INFO [group#:"))
        read_libsharp_group(evidence, pair - 10);
    else
        read_libsharp_reason(evidence, pair);
}
