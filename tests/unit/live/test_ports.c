/* This host's ports, on a stand-in for libibumad that shows XDR adapters as rdma-core expects them.
 */
#include <dirent.h>
#include <endian.h>
#include <stdio.h>

#include "common/rdma/mad.h"
#include "tests/unit/unit.h"

enum {
    DOWN = 1,
    ACTIVE = 4,
    IS_SM = 2,
    SM_DISABLED = 0x400,
    MOST_PORTS = 8,
};

struct fake_port {
    const char *device;
    int number;
    uint64_t guid;
    unsigned state;
    uint32_t capabilities;
};

static const struct fake_port *host; /* ends with a NULL device */
static umad_port_t shown[MOST_PORTS];
static char opened[64];

static int fake_init(void)
{
    return 0;
}

static int fake_names(char names[][UMAD_CA_NAME_LEN], int most)
{
    int count = 0;

    for (const struct fake_port *port = host; port->device && count < most; port++)
        if (port->number == 1)
            snprintf(names[count++], UMAD_CA_NAME_LEN, "%s", port->device);
    return count;
}

static int fake_get(const char *name, umad_ca_t *device)
{
    for (size_t i = 0; host[i].device; i++) {
        if (strcmp(host[i].device, name))
            continue;
        shown[i] = (umad_port_t){.portnum = host[i].number,
                                 .port_guid = htobe64(host[i].guid),
                                 .state = host[i].state,
                                 .capmask = htobe32(host[i].capabilities),
                                 .link_layer = "InfiniBand"};
        snprintf(shown[i].ca_name, sizeof shown[i].ca_name, "%s", name);
        device->ports[host[i].number] = &shown[i];
    }
    return 0;
}

static int fake_release(umad_ca_t *device)
{
    (void)device;
    return 0;
}

static int fake_open(const char *name, int number)
{
    snprintf(opened, sizeof opened, "%s:%d", name, number);
    return -1;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*) */
const struct umad_calls *__wrap_load_umad(struct error *error);
DIR *__wrap_opendir(const char *path);
DIR *__real_opendir(const char *path);

const struct umad_calls *__wrap_load_umad(struct error *error)
{
    static const struct umad_calls calls = {.init = fake_init,
                                            .get_cas_names = fake_names,
                                            .get_ca = fake_get,
                                            .release_ca = fake_release,
                                            .open_port = fake_open};

    (void)error;
    return &calls;
}

DIR *__wrap_opendir(const char *path)
{
    (void)path;
    return __real_opendir("/");
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */

/* Of the first port: the device that the subnet administrator is asked on, and that of SMPs. */
static void assert_devices(const struct fake_port *ports, int count, const char *for_sa,
                           const char *for_smps)
{
    struct ib_port found[IB_MAX_PORTS];
    struct mad_channel channel;

    host = ports;
    assert_int_equal(ib_ports_list(found, NULL), count);
    mad_open(&channel, found, MAD_TO_SA, NULL);
    assert_string_equal(opened, for_sa);
    mad_open(&channel, found, MAD_BY_ROUTE, NULL);
    assert_string_equal(opened, for_smps);
}

TEST(an_adapter_without_planes_is_one_device)
{
    static const struct fake_port ports[] = {{"mlx5_0", 1, 0x11, DOWN, 0},
                                             {"mlx5_0", 2, 0x12, ACTIVE, 0},
                                             {"mlx5_1", 1, 0x21, ACTIVE, SM_DISABLED},
                                             {0}};

    assert_devices(ports, 3, "mlx5_0:2", "mlx5_0:2");
}

TEST(the_two_devices_of_an_xdr_adapter_are_one_port)
{
    static const struct fake_port shared[] = {{"smi0", 1, 0x11, ACTIVE, 0},
                                              {"smi0", 2, 0x11, ACTIVE, 0},
                                              {"smi0", 3, 0x11, ACTIVE, 0},
                                              {"smi0", 4, 0x11, ACTIVE, 0},
                                              {"mlx5_0", 1, 0x11, ACTIVE, SM_DISABLED},
                                              {0}};
    static const struct fake_port first_plane_down[] = {{"mlx5_0", 1, 0x11, ACTIVE, SM_DISABLED},
                                                        {"smi0", 1, 0x11, DOWN, 0},
                                                        {"smi0", 2, 0x12, ACTIVE, 0},
                                                        {0}};

    assert_devices(shared, 1, "mlx5_0:1", "smi0:1");
    assert_devices(first_plane_down, 1, "mlx5_0:1", "smi0:2");
}

TEST(the_subnet_managers_adapter_comes_first_though_only_a_plane_says_so)
{
    static const struct fake_port ports[] = {{"mlx5_0", 1, 0x11, ACTIVE, SM_DISABLED},
                                             {"mlx5_1", 1, 0x21, ACTIVE, SM_DISABLED},
                                             {"smi0", 1, 0x21, ACTIVE, IS_SM},
                                             {"smi1", 1, 0x11, ACTIVE, 0},
                                             {0}};

    assert_devices(ports, 2, "mlx5_1:1", "smi0:1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_adapter_without_planes_is_one_device),
        cmocka_unit_test(the_two_devices_of_an_xdr_adapter_are_one_port),
        cmocka_unit_test(the_subnet_managers_adapter_comes_first_though_only_a_plane_says_so),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
