#include "spank/facts/report.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>
#include <syslog.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/log.h"
#include "spank/facts/facts.h"
#include "spank/facts/nvlink.h"
#include "spank/facts/tallies.h"
#include "spank/site.h"

enum {
    LOOK_MS = 1000,
    /* A daemon that has lost its state hears from every node within this time. */
    REPEAT_MS = 60 * 1000,
    FIRST_RETRY_MS = 1000,
    LAST_RETRY_MS = 30 * 1000,
    CALL_TIMEOUT_MS = 10 * 1000,
    FIRST_NVML_WAIT_MS = 5000,
    OWN_ARGUMENTS = 3,
};

struct reporter {
    const char *cluster, *node, *plugin_release;
    int setting_count;
    char **settings;
    int64_t started, due_ms;
    int64_t retry_ms; /* 0 unless the last report failed */
    struct nvlink nvlink;
    struct buffer last_look;
    struct site site; /* as of the last report */
    struct tallies tallies;
};

int run_facts(void)
{
    struct nvlink nvlink = {0};

    nvlink_update(&nvlink, CALL_TIMEOUT_MS);
    json_object *facts = facts_read(PACKAGE_VERSION, clock_wall_us(), nvlink.domain);
    const char *text = json_text(facts);
    bool failed = !text || puts(text) < 0;
    json_object_put(facts);
    return failed;
}

/* From two thirds of the time to all of it, so that nodes which start together drift apart. */
static int64_t with_jitter(int64_t ms)
{
    uint32_t chance;

    if (getrandom(&chance, sizeof chance, GRND_NONBLOCK) < 0)
        chance = (uint32_t)clock_wall_us();
    return ms - chance % (ms / 3);
}

/* The settings are read each time, as they are for each step, so a new address needs no restart. */
static int send_facts(struct reporter *reporter, struct error *error)
{
    struct site site;

    if (site_load(&site, NULL, reporter->setting_count, reporter->settings) < 0) {
        site_free(&site);
        return fail_memory(error);
    }
    site_free(&reporter->site);
    reporter->site = site;
    struct client client = site_client(&reporter->site, NULL);
    json_object *request = request_new("report_node");
    json_put_text(request, "cluster", reporter->cluster);
    json_put_text(request, "node", reporter->node);
    json_put_int(request, "now", clock_wall_us());
    json_put(request, "facts",
             facts_read(reporter->plugin_release, reporter->started, reporter->nvlink.domain));
    json_object *reply = client_call(&client, request, CALL_TIMEOUT_MS, error);
    if (!reply)
        return -1;
    json_object_put(reply);
    return 0;
}

static void report(struct reporter *reporter)
{
    struct error error;

    if (send_facts(reporter, &error) == 0) {
        reporter->retry_ms = 0;
        /* Only a report from after slurmd has registered is sure to count as that slurmd's. */
        int64_t age_ms = (clock_wall_us() - reporter->started) / 1000;
        reporter->due_ms = clock_steady_ms() + with_jitter(MIN(REPEAT_MS, MAX(LOOK_MS, age_ms)));
        return;
    }
    if (reporter->retry_ms == 0)
        syslog(LOG_DAEMON | LOG_WARNING, "cannot report the facts of %s, and will keep trying: %s",
               reporter->node, error.text);
    reporter->retry_ms = MIN(LAST_RETRY_MS, MAX(FIRST_RETRY_MS, 2 * reporter->retry_ms));
    reporter->due_ms = clock_steady_ms() + with_jitter(reporter->retry_ms);
}

static bool has_changed(struct reporter *reporter)
{
    struct buffer look = {0};

    nvlink_update(&reporter->nvlink, 0);
    facts_read_port_states(&look);
    buffer_printf(&look, "%s", reporter->nvlink.domain);
    bool differs = strcmp(buffer_text(&look), buffer_text(&reporter->last_look)) != 0;
    buffer_free(&reporter->last_look);
    reporter->last_look = look;
    return differs;
}

int run_report(int count, char **arguments)
{
    struct pollfd slurmd = {.fd = STDIN_FILENO, .events = POLLIN};

    if (count < OWN_ARGUMENTS) {
        log_error("only the plugin runs \"report\"; to see what it sends, run sharp_slurm facts");
        return EXIT_FAILURE;
    }
    struct reporter reporter = {
        .cluster = arguments[0],
        .node = arguments[1],
        .plugin_release = arguments[2],
        .setting_count = count - OWN_ARGUMENTS,
        .settings = arguments + OWN_ARGUMENTS,
        .started = clock_wall_us(),
    };
    /* SIGIO ends this process when slurmd ends, also in the middle of a call. */
    fcntl(STDIN_FILENO, F_SETOWN, getpid());
    fcntl(STDIN_FILENO, F_SETFL, O_ASYNC);
    nvlink_update(&reporter.nvlink, FIRST_NVML_WAIT_MS);
    for (int wait_ms = 0; poll(&slurmd, 1, wait_ms) <= 0; wait_ms = LOOK_MS) {
        if (has_changed(&reporter) || clock_steady_ms() >= reporter.due_ms)
            report(&reporter);
        tallies_send(&reporter.tallies, &reporter.site, reporter.node);
    }
    site_free(&reporter.site);
    buffer_free(&reporter.last_look);
    return EXIT_SUCCESS;
}
