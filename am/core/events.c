#include <stdarg.h>
#include <stdio.h>

#include "am/core/private.h"
#include "common/log.h"

static json_object *event_new(const struct job *job, const char *what)
{
    const struct run *run = job->run;
    json_object *event = json_object_new_object();

    json_put_int(event, "time", job->core->time->wall_us(job->core->time) / 1000000);
    json_put_text(event, "event", what);
    json_put_text(event, "cluster", job->cluster);
    json_put_text(event, "job", job->id);
    json_put_int(event, "uid", run->facts.uid);
    json_put_text(event, "tenant", run->tenant);
    json_put_text(event, "partition", run->facts.partition);
    json_put_text(event, "hosts", run->facts.hosts);
    json_put_bool(event, "observed", run->observed);
    return event;
}

static const char *observed_note(const struct job *job)
{
    return job->run->observed ? " (observed only)" : "";
}

void event_granted(const struct job *job)
{
    const struct run *run = job->run;
    const struct placement *placement = run->grant->shared.placement;
    json_object *event = event_new(job, "granted");

    json_put_text(event, "type", tree_type_word(placement->type));
    json_put_int(event, "trees", placement->tree_count);
    history_add(&job->core->history, event);
    log_info("job %s of %s on %.200s: granted %u %s trees%s", job->name, run->tenant,
             run->facts.hosts, placement->tree_count, tree_type_word(placement->type),
             observed_note(job));
}

void event_denied(const struct job *job)
{
    const struct run *run = job->run;
    json_object *event = event_new(job, "denied");

    json_put_text(event, "reason", reason_word(run->refusal.reason));
    json_put_text(event, "message", run->refusal.message);
    json_put_text(event, "tenant_message", run->refusal.tenant_message);
    history_add(&job->core->history, event);
    log_info("job %s of %s on %.200s: denied%s: %s: %s", job->name, run->tenant, run->facts.hosts,
             observed_note(job), reason_word(run->refusal.reason), run->refusal.message);
}

void event_released(const struct job *job, const char *cause)
{
    json_object *event = event_new(job, "released");

    json_put_text(event, "message", cause);
    history_add(&job->core->history, event);
    log_info("job %s: released: %s", job->name, cause);
}

void event_repaired(const struct job *job, const struct repair *repair)
{
    json_object *event = event_new(job, "repaired");
    char message[128];

    snprintf(message, sizeof message, "the fabric changed: trees rebuilt %u, lost %u",
             repair->rebuilt, repair->lost);
    json_put_int(event, "rebuilt", repair->rebuilt);
    json_put_int(event, "lost", repair->lost);
    json_put_text(event, "message", message);
    history_add(&job->core->history, event);
    log_line(repair->lost ? LEVEL_WARNING : LEVEL_INFO, "job %s: %s", job->name, message);
}

void core_event(struct core *core, const char *kind, const char *format, ...)
{
    json_object *event = json_object_new_object();
    char message[1024];
    va_list args;

    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    json_put_int(event, "time", core->time->wall_us(core->time) / 1000000);
    json_put_text(event, "event", kind);
    json_put_text(event, "message", message);
    history_add(&core->history, event);
    log_info("%s", message);
}
