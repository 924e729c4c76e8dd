#include "model/fabric/node_facts.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "common/number.h"
#include "model/fabric/array.h"

enum {
    LABEL_SIZE = NODE_MAX_NAME + sizeof ":255"
};

/* An absent member is "". */
static int copy_text(json_object *json, const char *key, char *copy, size_t size,
                     struct error *error)
{
    const char *text = "";

    if (json_read_text(json, key, size - 1, &text, error) < 0)
        return -1;
    snprintf(copy, size, "%s", text);
    return 0;
}

/* An absent member is an empty list. */
static int read_list(json_object *json, const char *key, size_t most, json_object **list,
                     struct error *error)
{
    *list = json_get(json, key, json_type_array);
    if (!*list && json_object_object_get(json, key))
        return fail(error, "\"%s\" must be an array", key);
    if (json_length(*list) > most)
        return fail(error, "\"%s\" has more than %zu items", key, most);
    return 0;
}

/* The name goes into lists of adapters, and into jobs' environments. */
static bool is_device_name(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("-_.", *at))
            return false;
    return *name != '\0';
}

static int read_port(json_object *json, struct node_port *port, struct error *error)
{
    const char *guid = NULL;
    int64_t number = 0, rate = 0;

    if (copy_text(json, "name", port->name, sizeof port->name, error) < 0 ||
        json_read_int(json, "port", 1, UINT8_MAX, &number, error) < 0 ||
        json_read_int(json, "rate", 0, INT32_MAX, &rate, error) < 0 ||
        json_read_text(json, "guid", GUID_SIZE, &guid, error) < 0)
        return -1;
    if (!is_device_name(port->name))
        return fail(error, "\"name\" must be a device's name, as mlx5_0");
    if (!number)
        return fail(error, "\"port\" is missing");
    if (guid && !guid_parse(guid, &port->guid))
        return fail(error, "\"guid\" must be up to 16 hexadecimal digits");
    if (!json_get(json, "active", json_type_boolean))
        return fail(error, "\"active\" must be true or false");
    port->is_infiniband = json_has_text(json, "link_layer", "InfiniBand");
    if (!port->is_infiniband && !json_has_text(json, "link_layer", "Ethernet"))
        return fail(error, "\"link_layer\" must be InfiniBand or Ethernet");
    port->is_active = json_get_bool(json, "active");
    port->port = (uint8_t)number;
    port->rate = (uint32_t)rate;
    return 0;
}

static const char *label_of(const struct node_port *port, char label[LABEL_SIZE])
{
    snprintf(label, LABEL_SIZE, "%s:%u", port->name, port->port);
    return label;
}

/* The index of the first port with a label such as "mlx5_0:1", or -1. */
static int find_port(const struct node_facts *facts, const char *label)
{
    size_t length = strcspn(label, ":");
    int64_t number;

    if (!label[length] || !number_parse(label + length + 1, 1, UINT8_MAX, &number))
        return -1;
    for (uint32_t i = 0; i < facts->port_count; i++) {
        const struct node_port *port = &facts->ports[i];
        if (port->port == number && !strncmp(port->name, label, length) && !port->name[length])
            return (int)i;
    }
    return -1;
}

static int read_gpu(json_object *json, const struct node_facts *facts, struct node_gpu *gpu,
                    struct error *error)
{
    json_object *labels;

    if (!json_object_is_type(json, json_type_object))
        return fail(error, "it must be an object");
    if (copy_text(json, "bus_id", gpu->bus_id, sizeof gpu->bus_id, error) < 0 ||
        read_list(json, "ports", facts->port_count + 1, &labels, error) < 0)
        return -1;
    gpu->ports = array_new(json_length(labels), sizeof *gpu->ports);
    if (!gpu->ports)
        return fail_memory(error);
    for (size_t i = 0; i < json_length(labels); i++) {
        const char *label = json_as_text(json_object_array_get_idx(labels, i));
        if (!label)
            return fail(error, "\"ports\" must be texts, as mlx5_0:1");
        int index = find_port(facts, label);
        if (index < 0)
            return fail(error, "%.80s is none of the node's ports", label);
        for (size_t j = 0; j < i; j++)
            if (gpu->ports[j] == index)
                return fail(error, "%.80s is listed twice", label);
        gpu->ports[gpu->port_count++] = (uint16_t)index;
    }
    return 0;
}

static int read_facts(json_object *json, struct node_facts *facts, struct error *error)
{
    json_object *ports, *gpus;
    char label[LABEL_SIZE];

    if (!json_object_is_type(json, json_type_object))
        return fail(error, "\"facts\" must be an object");
    if (copy_text(json, "plugin", facts->plugin, sizeof facts->plugin, error) < 0 ||
        copy_text(json, "nvlink_domain", facts->nvlink_domain, NODE_MAX_DOMAIN + 1, error) < 0 ||
        json_read_int(json, "started", 0, INT64_MAX, &facts->started, error) < 0 ||
        read_list(json, "ports", NODE_MAX_PORTS, &ports, error) < 0 ||
        read_list(json, "gpus", NODE_MAX_GPUS, &gpus, error) < 0)
        return -1;
    facts->ports = array_new(json_length(ports), sizeof *facts->ports);
    facts->gpus = array_new(json_length(gpus), sizeof *facts->gpus);
    if (!facts->ports || !facts->gpus)
        return fail_memory(error);
    for (size_t i = 0; i < json_length(ports); i++) {
        if (read_port(json_object_array_get_idx(ports, i), &facts->ports[i], error) < 0)
            return fail(error, "ports[%zu]: %s", i, error->text);
        if (find_port(facts, label_of(&facts->ports[i], label)) >= 0)
            return fail(error, "ports[%zu]: %s is listed twice", i, label);
        facts->port_count++;
    }
    for (size_t i = 0; i < json_length(gpus); i++) {
        facts->gpu_count++;
        if (read_gpu(json_object_array_get_idx(gpus, i), facts, &facts->gpus[i], error) < 0)
            return fail(error, "gpus[%zu]: %s", i, error->text);
    }
    return 0;
}

int node_facts_read(json_object *json, struct node_facts *facts, struct error *error)
{
    *facts = (struct node_facts){0};
    if (read_facts(json, facts, error) == 0)
        return 0;
    node_facts_free(facts);
    return -1;
}

static json_object *port_json(const struct node_port *port)
{
    json_object *json = json_object_new_object();

    json_put_text(json, "name", port->name);
    json_put_int(json, "port", port->port);
    if (port->guid)
        json_put_guid(json, "guid", port->guid);
    json_put_text(json, "link_layer", port->is_infiniband ? "InfiniBand" : "Ethernet");
    json_put_bool(json, "active", port->is_active);
    json_put_int(json, "rate", port->rate);
    return json;
}

static json_object *gpu_json(const struct node_facts *facts, const struct node_gpu *gpu)
{
    json_object *json = json_object_new_object(), *labels = json_object_new_array();
    char label[LABEL_SIZE];

    for (uint32_t i = 0; i < gpu->port_count; i++)
        json_push(labels, json_new_text(label_of(&facts->ports[gpu->ports[i]], label)));
    json_put_text(json, "bus_id", gpu->bus_id);
    json_put(json, "ports", labels);
    return json;
}

json_object *node_facts_json(const struct node_facts *facts)
{
    json_object *json = json_object_new_object();
    json_object *ports = json_object_new_array(), *gpus = json_object_new_array();

    for (uint32_t i = 0; i < facts->port_count; i++)
        json_push(ports, port_json(&facts->ports[i]));
    for (uint32_t i = 0; i < facts->gpu_count; i++)
        json_push(gpus, gpu_json(facts, &facts->gpus[i]));
    json_put_text(json, "plugin", facts->plugin);
    json_put_int(json, "started", facts->started);
    json_put(json, "ports", ports);
    json_put(json, "gpus", gpus);
    if (*facts->nvlink_domain)
        json_put_text(json, "nvlink_domain", facts->nvlink_domain);
    return json;
}

void node_facts_free(struct node_facts *facts)
{
    for (uint32_t i = 0; i < facts->gpu_count; i++)
        free(facts->gpus[i].ports);
    free(facts->gpus);
    free(facts->ports);
    *facts = (struct node_facts){0};
}

static bool is_same_port(const struct node_port *a, const struct node_port *b)
{
    return a->guid == b->guid && a->port == b->port && a->is_active == b->is_active &&
           a->is_infiniband == b->is_infiniband && !strcmp(a->name, b->name);
}

static bool is_same_gpu(const struct node_gpu *a, const struct node_gpu *b)
{
    return a->port_count == b->port_count && !strcmp(a->bus_id, b->bus_id) &&
           !memcmp(a->ports, b->ports, a->port_count * sizeof *a->ports);
}

bool node_facts_have_same_parts(const struct node_facts *a, const struct node_facts *b)
{
    if (a->port_count != b->port_count || a->gpu_count != b->gpu_count)
        return false;
    for (uint32_t i = 0; i < a->port_count; i++)
        if (!is_same_port(&a->ports[i], &b->ports[i]))
            return false;
    for (uint32_t i = 0; i < a->gpu_count; i++)
        if (!is_same_gpu(&a->gpus[i], &b->gpus[i]))
            return false;
    return !strcmp(a->nvlink_domain, b->nvlink_domain);
}

bool node_facts_equal(const struct node_facts *a, const struct node_facts *b)
{
    if (!node_facts_have_same_parts(a, b))
        return false;
    for (uint32_t i = 0; i < a->port_count; i++)
        if (a->ports[i].rate != b->ports[i].rate)
            return false;
    return a->started == b->started && !strcmp(a->plugin, b->plugin);
}
