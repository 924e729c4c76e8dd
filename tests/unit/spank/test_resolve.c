/* A step's verdict, for each state of the sources that it can come from. */
#include <stdio.h>

#include "spank/resolve.h"
#include "tests/unit/unit.h"

/* Verdicts are written as their JSON, with ' for ". A grant's id tells which source it is from. */
#define GRANT(id, more) "{'status':'granted','type':'sat','rails':2,'grant':'" id "'" more "}"
#define STATUS(word) "{'status':'" word "'}"
#define DOWN STATUS("unavailable")

static const struct row {
    const char *name;
    const char *words, *from_srun;
    const char *daemon; /* its answer; NULL if it must not be asked */
    const char *node, *comment;
    int64_t restart;
    bool in_srun;
    const char *expected; /* STATUS[ GRANT][ key][ offline] */
    const char *written;  /* the node's record afterwards, as GRANT:ASKED_HCAS; NULL if untouched */
} rows[] = {
    {"the daemon's grant wins, and is recorded", .daemon = GRANT("d", ",'key':'k'"),
     .node = GRANT("n", ""), .expected = "granted d key", .written = "d:"},
    {"a refusal is not overruled by a record", .daemon = STATUS("denied"), .node = GRANT("n", ""),
     .comment = GRANT("c", ""), .expected = "denied"},

    {"in an outage the node's record comes first", .daemon = DOWN, .node = GRANT("n", ",'key':'k'"),
     .comment = GRANT("c", ""), .expected = "granted n key offline"},
    {"then the comment", .daemon = DOWN, .comment = GRANT("c", ""),
     .expected = "granted c offline"},
    {"srun has only the comment", .in_srun = true, .daemon = DOWN, .node = GRANT("n", ""),
     .comment = GRANT("c", ""), .expected = "granted c offline"},
    {"an earlier run's record does not count", .restart = 1, .daemon = DOWN, .node = GRANT("n", ""),
     .expected = "unavailable"},

    {"a record serves no other type", "llt", .daemon = DOWN, .node = GRANT("n", ""),
     .comment = GRANT("c", ""), .expected = "unavailable"},
    {"nor more rails", "rails=3", .daemon = DOWN, .node = GRANT("n", ""),
     .expected = "unavailable"},
    {"nor other groups", "groups=2", .daemon = DOWN, .node = GRANT("n", ""),
     .expected = "unavailable"},
    {"nor other adapters", "hcas=b", .daemon = DOWN, .node = GRANT("n", ",'asked_hcas':'a'"),
     .comment = GRANT("c", ",'asked_hcas':'a'"), .expected = "unavailable"},
    {"nor adapters that the job did not name", "hcas=a", .daemon = DOWN, .node = GRANT("n", ""),
     .expected = "unavailable"},
    {"it serves the job's own adapters", "hcas=a", .daemon = DOWN,
     .node = GRANT("n", ",'asked_hcas':'a'"), .expected = "granted n offline"},

    {"srun's refusal stands", .from_srun = STATUS("denied"), .node = GRANT("n", ""),
     .expected = "denied"},
    {"srun's outage stands", .from_srun = DOWN, .node = GRANT("n", ""), .expected = "unavailable"},
    {"the daemon adds the key to srun's grant", .from_srun = GRANT("s", ""),
     .daemon = GRANT("s", ",'key':'k'"), .expected = "granted s key", .written = "s:"},
    {"or the node's record does", .from_srun = GRANT("s", ""), .daemon = DOWN,
     .node = GRANT("s", ",'key':'k'"), .expected = "granted s key offline"},
    {"but not another grant's key", .from_srun = GRANT("s", ""), .daemon = DOWN,
     .node = GRANT("n", ",'key':'k'"), .expected = "granted s"},
    {"srun's grant stands against a later refusal", .from_srun = GRANT("s", ""),
     .daemon = STATUS("denied"), .expected = "granted s"},
    {"nodes do not wait for a daemon that srun found down",
     .from_srun = GRANT("s", ",'offline':true"), .node = GRANT("s", ",'key':'k'"),
     .expected = "granted s key offline"},
};

static const struct row *row;
static char written[1024];

static bool read_verdict(const char *quoted, struct verdict *verdict)
{
    char text[256];

    if (!quoted)
        return false;
    snprintf(text, sizeof text, "%s", quoted);
    for (char *quote; (quote = strchr(text, '\''));)
        *quote = '"';
    json_object *json = json_parse_object(text, strlen(text), NULL);
    assert_non_null(json);
    verdict_from_json(json, verdict);
    json_object_put(json);
    return true;
}

static void ask_daemon(const struct site *site, const struct words *words,
                       const struct verdict_request *request, struct verdict *verdict)
{
    (void)site;
    (void)words;
    assert_int_equal(request->look_up, !row->from_srun);
    if (!read_verdict(row->daemon, verdict))
        fail_msg("%s: the daemon is asked", row->name);
}

static bool read_node(const struct site *site, const struct verdict_request *request,
                      struct verdict *grant)
{
    (void)site;
    (void)request;
    return read_verdict(row->node, grant);
}

static void write_node(const struct site *site, const struct verdict_request *request,
                       const struct verdict *grant)
{
    (void)site;
    (void)request;
    snprintf(written, sizeof written, "%s:%s", grant->grant, grant->asked_hcas);
}

static bool read_comment(uint32_t job, struct verdict *grant)
{
    (void)job;
    return read_verdict(row->comment, grant);
}

TEST(each_state_of_the_sources_gives_its_verdict)
{
    const struct verdict_sources on_node = {ask_daemon, read_node, write_node, read_comment};
    const struct verdict_sources in_srun = {ask_daemon, .read_admin_comment = read_comment};

    for (row = rows; row < rows + COUNT_OF(rows); row++) {
        struct words words;
        struct verdict from_srun;
        struct step_query query = {
            .words = &words,
            .request = {.cluster = "c", .restart = row->restart},
            .from_srun = read_verdict(row->from_srun, &from_srun) ? &from_srun : NULL,
        };
        char got[256];

        assert_int_equal(words_parse(row->words, &words, NULL), 0);
        *written = '\0';
        struct verdict verdict = resolve_verdict(&query, row->in_srun ? &in_srun : &on_node);
        snprintf(got, sizeof got, "%s%s%s%s%s", verdict_status_word(verdict.status),
                 *verdict.grant ? " " : "", verdict.grant, *verdict.key ? " key" : "",
                 verdict.offline ? " offline" : "");
        if (strcmp(got, row->expected) || strcmp(written, row->written ? row->written : ""))
            fail_msg("%s: got \"%s\", and wrote \"%s\"", row->name, got, written);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_state_of_the_sources_gives_its_verdict),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
