/* What reaches the daemon: requests on the wire, requests over HTTP, and its own stored records. */
#include <event2/buffer.h>
#include <event2/http.h>
#include <event2/http_struct.h>

#include "am/rest/route.h"
#include "tests/fuzz/rig.h"

/* Every report can be made; and once every job is released, nothing is held. */
static void report_and_release(struct rig *rig)
{
    static const char *const reports[] = {"status", "jobs", "tenants", "history", "held"};
    struct core *core = rig->core;
    struct job *job, *next;
    char line[64];

    rig_pass(rig, 0);
    for (size_t i = 0; i < COUNT_OF(reports); i++) {
        snprintf(line, sizeof line, "{\"v\":1,\"op\":\"%s\"}", reports[i]);
        rig_request(rig, line, ACCESS_TRUSTED);
    }
    HASH_ITER(hh, core->jobs, job, next) {
        if (job->run)
            core_release(core, (struct job_name){job->cluster, job->id}, INT64_MAX, "test", NULL);
    }
    rig_pass(rig, 60000);
    REQUIRE(!core->grants && journal_is_idle(&core->journal));
}

/* Whatever the daemon has stored, it can start from. */
static void restart(struct rig *rig)
{
    bool by_pkey = rig->settings.model.tenant_source == TENANT_BY_PKEY;

    rig_hang_up(rig);
    rig->disk_fails = false;
    rig_pass(rig, 60000);
    unsigned grants = HASH_COUNT(rig->core->grants);
    REQUIRE(rig_open(rig, rig_close(rig), by_pkey));
    REQUIRE(HASH_COUNT(rig->core->grants) == grants);
    report_and_release(rig);
    json_object_put(rig_close(rig));
}

/* A trusted caller's request, unless its first character says otherwise. */
static void take_wire_line(struct rig *rig, const char *line)
{
    switch (*line) {
    case 'u':
    case '?':
        rig_request(rig, line + 1, *line == 'u' ? ACCESS_USER : ACCESS_ANYONE);
        break;
    case '&': /* the next line comes before the daemon has had a turn */
        rig_request(rig, line + 1, ACCESS_TRUSTED);
        return;
    case '+':
        rig->now += (int64_t)strlen(line) * 3000;
        break;
    case '!':
        rig->disk_fails = !rig->disk_fails;
        break;
    case 'x':
        rig_hang_up(rig);
        break;
    default:
        rig_request(rig, line, ACCESS_TRUSTED);
    }
    rig_pass(rig, 1);
}

void fuzz_wire(const char *bytes, size_t count)
{
    struct strlist lines = fuzz_lines(bytes);
    struct rig rig;

    (void)count;
    REQUIRE(rig_open(&rig, NULL, false));
    for (size_t i = 0; i < lines.count; i++)
        take_wire_line(&rig, lines.items[i]);
    restart(&rig);
    strlist_free(&lines);
}

static enum evhttp_cmd_type method_of(const char *word)
{
    return !strcmp(word, "GET")     ? EVHTTP_REQ_GET
           : !strcmp(word, "POST")  ? EVHTTP_REQ_POST
           : !strcmp(word, "PUT")   ? EVHTTP_REQ_PUT
           : !strcmp(word, "PATCH") ? EVHTTP_REQ_PATCH
                                    : EVHTTP_REQ_DELETE;
}

/* METHOD TARGET [BODY] */
static void take_http_line(struct rig *rig, char *body)
{
    const char *method = strsep(&body, " "), *target = strsep(&body, " ");
    struct evhttp_request *request = evhttp_request_new(NULL, NULL);
    struct exchange exchange = {.reporter = &rig->reporter, .core = rig->core, .request = request};

    REQUIRE(request && (!body || evbuffer_add(request->input_buffer, body, strlen(body)) == 0));
    request->type = method_of(method);
    request->uri_elems =
        evhttp_uri_parse_with_flags(target ? target : "", EVHTTP_URI_NONCONFORMANT);
    if (request->uri_elems &&
        route_request(&exchange, &(struct token){.role = ROLE_ADMIN}) >= STATUS_BAD_REQUEST)
        REQUIRE(*exchange.error.text);
    if (exchange.reply)
        fuzz_check_json(exchange.reply);
    json_object_put(exchange.why);
    buffer_free(&exchange.text);
    evhttp_request_free(request);
    rig_pass(rig, 1);
}

/* Lines that start with a capital are HTTP's, and the rest are as for fuzz_wire. */
void fuzz_rest(const char *bytes, size_t count)
{
    struct strlist lines = fuzz_lines(bytes);
    struct rig rig;

    (void)count;
    REQUIRE(rig_open(&rig, NULL, strstr(bytes, "pkeys")));
    for (size_t i = 0; i < lines.count; i++) {
        if (*lines.items[i] >= 'A' && *lines.items[i] <= 'Z')
            take_http_line(&rig, lines.items[i]);
        else
            take_wire_line(&rig, lines.items[i]);
    }
    restart(&rig);
    strlist_free(&lines);
}

/* KIND NAME VALUE on each line. */
void fuzz_records(const char *bytes, size_t count)
{
    struct strlist lines = fuzz_lines(bytes);
    json_object *disk = json_object_new_object();
    struct rig rig;

    (void)count;
    for (size_t i = 0; i < lines.count; i++) {
        char *name = strchr(lines.items[i], ' '), *value = name ? strchr(name + 1, ' ') : NULL;
        if (value) {
            *value++ = '\0';
            json_put(disk, lines.items[i], json_object_new_string(value));
        }
    }
    if (rig_open(&rig, disk, false))
        report_and_release(&rig);
    json_object_put(rig_close(&rig));
    strlist_free(&lines);
}
