/* sharp_discover: all of sharp_am's traffic with the InfiniBand fabric, in a process of its own. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include "am/live/discover/walk.h"
#include "common/number.h"
#include "common/rdma/service_record.h"

static const char help[] =
    "Usage: sharp_discover ports\n"
    "       sharp_discover scan     PORT_GUID [pkeys]\n"
    "       sharp_discover register PORT_GUID HOST:PORT SECONDS\n"
    "       sharp_discover withdraw PORT_GUID\n"
    "Talks to the InfiniBand fabric for sharp_am and sharp_cmd, which run it. PORT_GUID is one of\n"
    "this host's ports; 0 is the subnet manager's if it runs here, else the first with a link.\n"
    "\n"
    "  ports      list this host's ports, in that order\n"
    "  scan       print the fabric, as ibnetdiscover does\n"
    "  register   give the subnet administrator our service record, and print its LID\n"
    "  withdraw   take the record back\n";

enum {
    SA_TIMEOUT_MS = 1500,
    EXIT_USAGE = 2,
};

static int list_ports(struct error *error)
{
    struct ib_port ports[IB_MAX_PORTS];
    int count = ib_ports_list(ports, error);

    for (int i = 0; i < count; i++)
        printf(GUID_FORMAT " %s:%d %s\n", ports[i].guid, ports[i].device, ports[i].number,
               ports[i].is_active  ? "active"
               : ports[i].has_link ? "linked"
                                   : "down");
    return count < 0 ? -1 : 0;
}

static int choose_port(uint64_t guid, struct ib_port *port, struct error *error)
{
    struct ib_port ports[IB_MAX_PORTS];
    int count = ib_ports_list(ports, error), index = 0;

    if (count < 0)
        return -1;
    while (guid && index < count && ports[index].guid != guid)
        index++;
    if (index == count)
        return fail(error,
                    "ib_port_guid " GUID_FORMAT
                    " is no port of this host; its first is " GUID_FORMAT " (%s:%d)",
                    guid, ports[0].guid, ports[0].device, ports[0].number);
    *port = ports[index];
    return port->has_link ? 0 : fail(error, "%s:%d has no link", port->device, port->number);
}

static int scan(const struct ib_port *port, bool with_pkeys, struct error *error)
{
    struct survey survey = {.builder.source = "discovered"};
    char *text =
        walk_fabric(port, with_pkeys, &survey, error) < 0 ? NULL : survey_write(&survey, error);
    int result = text ? 0 : -1;

    if (text)
        fputs(text, stdout);
    free(text);
    survey_free(&survey);
    return result;
}

/* Returns 0, -1 or EXIT_USAGE. */
static int run(int count, char **words, struct error *error)
{
    const char *verb = count ? words[0] : "";
    bool with_pkeys = count == 3 && !strcmp(words[2], "pkeys");
    struct ib_port port;
    uint64_t guid;
    int64_t lease;

    if (count == 1 && !strcmp(verb, "ports"))
        return list_ports(error);
    if (count < 2 || !guid_parse(words[1], &guid))
        return EXIT_USAGE;
    if (!strcmp(verb, "scan") && (count == 2 || with_pkeys))
        return choose_port(guid, &port, error) < 0 ? -1 : scan(&port, with_pkeys, error);
    if (!strcmp(verb, "withdraw") && count == 2)
        return choose_port(guid, &port, error) < 0 ? -1 : sa_withdraw(&port, SA_TIMEOUT_MS, error);
    if (strcmp(verb, "register") || count != 4 || !number_parse(words[3], 1, INT32_MAX, &lease))
        return EXIT_USAGE;
    if (choose_port(guid, &port, error) < 0 ||
        sa_register(&port, words[2], (uint32_t)lease, SA_TIMEOUT_MS, error) < 0)
        return -1;
    printf("%u\n", port.manager_lid);
    return 0;
}

int main(int argc, char **argv)
{
    struct error error;

    if (argc == 2 && (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h")))
        return fputs(help, stdout) < 0;
    if (argc == 2 && !strcmp(argv[1], "--version"))
        return puts("sharp_discover (" PACKAGE_NAME ") " PACKAGE_VERSION) < 0;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    int result = run(argc - 1, argv + 1, &error);
    if (result == 0 && (fflush(stdout) || ferror(stdout)))
        result = fail(&error, "cannot write the result");
    if (result == EXIT_USAGE)
        fputs(help, stderr);
    else if (result < 0)
        fprintf(stderr, "sharp_discover: %s\n", error.text);
    return result < 0 ? EXIT_FAILURE : result;
}
