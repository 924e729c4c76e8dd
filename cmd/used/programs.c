#include "cmd/used/programs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CARRIED (SIGN_BIT(SIGN_NCCL_CHOSE_SHARP) | SIGN_BIT(SIGN_PLUGIN_COLLECTIVE))
#define SET_UP                                                                                     \
    (SIGN_BIT(SIGN_ADAPTER_OPENED) | SIGN_BIT(SIGN_CHANNEL_MADE) | SIGN_BIT(SIGN_NCCL_CONNECTED))

void programs_begin_process(struct log_process *process)
{
    if (!process)
        return;
    process->program = NULL;
    process->signs = 0;
}

static struct log_program *add_program(struct evidence *evidence, uint64_t id, const char *line)
{
    struct log_program *program = NULL;

    if (HASH_COUNT(evidence->programs) < EVIDENCE_MAX_PROGRAMS)
        program = calloc(1, sizeof *program);
    if (!program)
        return NULL;
    program->id = id;
    program->file = evidence->file;
    snprintf(program->quote, sizeof program->quote, "%s", line);
    HASH_ADD(hh, evidence->programs, id, sizeof program->id, program);
    if (program->hh.tbl)
        return program;
    free(program);
    return NULL;
}

void programs_join(struct evidence *evidence, struct log_process *process, uint64_t id,
                   const char *line)
{
    if (process->program)
        return;
    HASH_FIND(hh, evidence->programs, &id, sizeof id, process->program);
    if (!process->program)
        process->program = add_program(evidence, id, line);
    if (process->program)
        process->program->signs |= process->signs;
    else
        evidence->incomplete = true;
}

static enum sign judge(const struct log_program *program)
{
    /* A refusal is reported with its own cause. */
    if (program->signs & (CARRIED | SIGNS_REFUSED))
        return SIGN_NONE;
    if (!(program->signs & SET_UP))
        return SIGN_RUN_WITHOUT;
    if (program->signs & SIGN_BIT(SIGN_NCCL_CHOSE_NVLS))
        return SIGN_NONE;
    if (program->signs & SIGN_BIT(SIGN_NCCL_CHOSE_OTHER))
        return SIGN_RUN_NOT_CHOSEN;
    return SIGN_NONE;
}

void programs_close(struct evidence *evidence)
{
    for (struct log_program *program = evidence->programs; program; program = program->hh.next) {
        enum sign sign = judge(program);
        evidence->file = program->file;
        if (sign != SIGN_NONE)
            evidence_note(evidence, sign, NULL, program->quote, strlen(program->quote));
    }
    for (struct log_process *process = evidence->processes; process; process = process->hh.next) {
        if (!process->program || process->key.host->is_fragment)
            continue;
        enum sign sign = judge(process->program);
        if (sign != SIGN_NONE)
            process->key.host->signs |= SIGN_BIT(sign);
    }
}
