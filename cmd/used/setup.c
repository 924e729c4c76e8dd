/*
 * For each channel, a rank that heads a rail logs "[receive]", connects, and logs "[send]" if that
 * worked. After the first channel, the ranks of a host compare results. If any failed, all go
 * without SHARP, and only the host's first rank says so. Others get to a second "[send]".
 */
#include "cmd/used/setup.h"

#include <stdlib.h>
#include <string.h>

#include <utlist.h>

struct log_rank *setup_rank(struct evidence *evidence, struct log_process *process, unsigned gpu)
{
    struct log_rank *rank;

    if (!process)
        return NULL;
    LL_SEARCH_SCALAR(process->ranks, rank, gpu, gpu);
    if (rank)
        return rank;
    if (evidence->rank_count < EVIDENCE_MAX_PROCESSES)
        rank = calloc(1, sizeof *rank);
    if (!rank) {
        evidence->incomplete = true;
        return NULL;
    }
    evidence->rank_count++;
    rank->process = process;
    rank->gpu = gpu;
    LL_PREPEND(process->ranks, rank);
    return rank;
}

void setup_begin(struct evidence *evidence, struct log_rank *rank, uint64_t address, uint64_t nodes,
                 uint64_t local_rank)
{
    if (!rank)
        return;
    rank->setup = (struct log_setup){
        .communicator = evidence_add_communicator(evidence, rank->process, address, nodes),
        .hears_no_failure = local_rank != 0,
    };
}

void setup_ask(struct log_rank *rank, uint64_t device)
{
    if (!rank)
        return;
    if (!rank->setup.tried && device < EVIDENCE_MAX_ADAPTERS)
        rank->setup.adapter = rank->process->adapter_of_device[device];
    rank->setup.tried = true;
    rank->setup.waiting = true;
}

void setup_open_adapter(struct evidence *evidence, struct log_rank *rank, const char *name)
{
    if (!rank)
        return;
    rank->setup.adapter = evidence_adapter(evidence, rank->process->key.host, name);
    rank->setup.tried = true;
    rank->setup.waiting = true;
    if (rank->setup.adapter)
        rank->setup.opened |= UINT32_C(1) << (rank->setup.adapter - 1);
}

static void give_up(struct log_setup *setup)
{
    setup->failed = true;
    setup->waiting = false;
    setup->opened = 0;
}

void setup_follow(struct log_rank *rank, enum sign sign)
{
    if (!rank)
        return;
    struct log_host *host = rank->process->key.host;
    struct log_setup *setup = &rank->setup;
    if (SIGN_BIT(sign) & SIGNS_REFUSED) {
        host->refusals[setup->adapter] = (uint8_t)sign;
        give_up(setup);
    } else if (sign == SIGN_COLLNET_FAILED || (SIGN_BIT(sign) & SIGNS_DECLINED)) {
        give_up(setup);
    } else if (sign == SIGN_CHANNEL_MADE) {
        setup->channels++;
    } else if (sign == SIGN_NCCL_CONNECTED) {
        host->connected |= setup->opened;
        setup->connected = true;
        setup->waiting = false;
    } else if (sign == SIGN_SETUP_OVER) {
        setup->waiting = false;
    }
}

static enum sign judge_attempt(const struct evidence *evidence, const struct log_setup *setup)
{
    if (setup->connected)
        return SIGN_NCCL_CONNECTED;
    if (setup->failed || !(setup->opened || setup->channels))
        return SIGN_NONE;
    /* Earlier releases may connect a rank twice on one channel, and always log their success. */
    if (setup->channels > 1 && !evidence_nccl_before(evidence, "2.22"))
        return SIGN_NCCL_CONNECTED;
    if (setup->hears_no_failure)
        return SIGN_SETUP_UNPROVEN;
    return SIGN_SETUP_FINISHED;
}

/*
 * From 2.22 a communicator that is split from one with SHARP, over as many nodes, does not try for
 * itself. It shares its parent's trees if resources are shared, and else silently has none.
 */
static enum sign judge_split(const struct evidence *evidence, const struct log_setup *setup,
                             const struct log_communicator *parent)
{
    if (!parent || !parent->has_sharp || !setup->communicator)
        return SIGN_NONE;
    if (setup->tried || setup->connected || parent->nodes != setup->communicator->nodes)
        return SIGN_NONE;
    if (evidence_nccl_before(evidence, "2.22"))
        return SIGN_NONE;
    /* An NCCL that connected the parent at once would have done the same for the child. */
    if (parent->connected_at_once)
        return SIGN_SPLIT_WITHOUT;
    return SIGN_SPLIT_SILENT;
}

void setup_finish(struct evidence *evidence, struct log_rank *rank, uint64_t parent,
                  const char *line)
{
    if (!rank)
        return;
    struct log_process *process = rank->process;
    struct log_setup *setup = &rank->setup;
    enum sign attempt = judge_attempt(evidence, setup);
    enum sign split =
        judge_split(evidence, setup, evidence_find_communicator(evidence, process, parent));

    if (attempt == SIGN_NCCL_CONNECTED)
        process->key.host->connected |= setup->opened;
    process->key.host->unproven |= setup->opened;
    if (setup->communicator) {
        setup->communicator->has_sharp =
            attempt == SIGN_NCCL_CONNECTED || attempt == SIGN_SETUP_FINISHED;
        setup->communicator->connected_at_once = setup->connected;
    }
    if (attempt != SIGN_NONE)
        evidence_note(evidence, attempt, process, line, strlen(line));
    if (split != SIGN_NONE)
        evidence_note(evidence, split, process, line, strlen(line));
    *setup = (struct log_setup){0};
}

void setup_close(struct evidence *evidence)
{
    for (struct log_process *process = evidence->processes; process; process = process->hh.next) {
        if (process->key.host->is_fragment)
            continue;
        for (const struct log_rank *rank = process->ranks; rank; rank = rank->next) {
            process->key.host->unproven |= rank->setup.opened;
            if (rank->setup.waiting)
                evidence_note(evidence, SIGN_SETUP_CUT, process, "", 0);
        }
    }
}
