/* The input of sharp_cmd replay, plan and used. */
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <unistd.h>

#include "cmd/used/outcome.h"
#include "cmd/used/reader.h"
#include "cmd/whatif/lines.h"
#include "cmd/whatif/planner.h"
#include "cmd/whatif/trace.h"

void fuzz_trace(const char *bytes, size_t count)
{
    struct trace trace;
    struct error error;

    if (trace_load(&trace, fuzz_file(bytes, count), &error) == 0) {
        for (const struct trace_job *job = trace.jobs; job < trace.jobs + trace.count; job++) {
            REQUIRE(job->nodes > 1 && job->duration >= 0 &&
                    job->start + job->duration >= job->start);
            REQUIRE(job == trace.jobs || job[-1].start <= job->start);
        }
    }
    trace_free(&trace);
}

static void plan_line(struct planner *planner, const struct buffer *line)
{
    struct error error;
    json_object *request = json_parse_object(buffer_text(line), line->length, &error);
    json_object *answer = json_object_new_object();

    if (!request || planner_answer(planner, request, answer, &error) < 0)
        planner_deny(answer, REASON_BAD_REQUEST, error.text);
    json_object_put(request);
    fuzz_check_json(answer);
}

void fuzz_plan(const char *bytes, size_t count)
{
    struct lines lines = {.stream = fopen(fuzz_file(bytes, count), "re")};
    struct planner planner = {0};
    struct settings settings;
    struct error error;

    REQUIRE(lines.stream && settings_init(&settings, NULL) == 0);
    REQUIRE(offline_open(&planner.offline, fuzz_small_fabric(), &settings, NULL) == 0);
    while (lines_next(&lines, &error) > 0)
        plan_line(&planner, &lines.line);
    fclose(lines.stream);
    lines_free(&lines);
    planner_free(&planner);
    settings_free(&settings);
}

void fuzz_logs(const char *bytes, size_t count)
{
    struct evidence evidence = {0};
    struct error error;
    int fd = open(fuzz_file(bytes, count), O_RDONLY | O_CLOEXEC);

    REQUIRE(fd >= 0);
    struct findings findings = {0};
    if (log_read(&evidence, fd, "log", &error) == 0 &&
        outcome_judge(&evidence, &findings, &error) == 0)
        fuzz_check_json(json_object_get(findings.report));
    findings_free(&findings);
    evidence_free(&evidence);
    close(fd);
}
