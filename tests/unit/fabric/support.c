#include "tests/unit/fabric/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/number.h"
#include "common/strlist.h"
#include "common/textfile.h"
#include "model/fabric/builder.h"

enum {
    MAX_SKETCH_SWITCHES = 64
};

char *fixture_text(const char *name)
{
    const char *source = getenv("SOURCE_DIR");
    char path[4096];
    struct textfile file;
    struct error error;

    snprintf(path, sizeof path, "%s/tests/fixtures/%s", source ? source : ".", name);
    if (textfile_open(&file, path, &error) < 0)
        fail_msg("%s", error.text);
    return file.text;
}

char *text_replace(const char *text, const char *old, const char *replacement)
{
    const char *at = strstr(text, old);
    char *result;

    if (!at ||
        asprintf(&result, "%.*s%s%s", (int)(at - text), text, replacement, at + strlen(old)) < 0)
        fail_msg("cannot replace \"%s\"", old);
    return result;
}

const char *file_setting(const char *key, const char *content)
{
    static char assignment[128];
    static int fd = -1;

    if (fd >= 0)
        close(fd);
    fd = memfd_create(key, 0);
    assert_int_equal(write(fd, content, strlen(content)), strlen(content));
    snprintf(assignment, sizeof assignment, "%s=/proc/self/fd/%d", key, fd);
    return assignment;
}

static void make_settings(struct settings *settings, const char *assignment)
{
    struct error error;

    if (settings_init(settings, &error) < 0 ||
        (assignment && settings_assign(settings, assignment, &error) < 0))
        fail_msg("%s", error.text);
}

static struct fabric *must(struct fabric *fabric, const struct error *error)
{
    if (!fabric)
        fail_msg("%s", error->text);
    return fabric;
}

struct fabric *try_text(const char *text, const char *assignment, struct error *error)
{
    struct settings settings;

    make_settings(&settings, assignment);
    struct fabric *fabric = fabric_from_text("text", text, strlen(text), &settings, error);
    settings_free(&settings);
    return fabric;
}

struct fabric *try_fixture(const char *name, const char *assignment, struct error *error)
{
    char *text = fixture_text(name);
    struct fabric *fabric = try_text(text, assignment, error);

    free(text);
    return fabric;
}

struct fabric *read_fixture(const char *name, const char *assignment)
{
    struct error error;

    return must(try_fixture(name, assignment, &error), &error);
}

struct fabric *generated(struct blueprint blueprint)
{
    struct error error;

    return must(fabric_generate(&blueprint, NULL, &error), &error);
}

struct drawing {
    struct builder builder;
    struct strlist switches;
    uint8_t ports[MAX_SKETCH_SWITCHES];
    uint64_t adapters;
};

static struct link_end next_port(struct drawing *drawing, char *name)
{
    size_t index = 0;

    while (index < drawing->switches.count && strcmp(drawing->switches.items[index], name))
        index++;
    struct node node = {.guid = 0x1000 + index, .device_id = DEVICE_QUANTUM2, .description = name};
    assert_true(index < MAX_SKETCH_SWITCHES);
    if (index == drawing->switches.count) {
        assert_int_equal(strlist_add(&drawing->switches, name), 0);
        assert_int_equal(builder_add_node(&drawing->builder, &node, NULL), 0);
    }
    return (struct link_end){.node_guid = node.guid, .port = ++drawing->ports[index]};
}

static void draw_adapter(struct drawing *drawing, char *switch_name, char *description)
{
    struct node node = {++drawing->adapters, NODE_ADAPTER, .description = description};
    struct link link = {.near = {node.guid, node.guid, NODE_ADAPTER, 1, false},
                        .far = next_port(drawing, switch_name)};

    assert_int_equal(builder_add_node(&drawing->builder, &node, NULL), 0);
    assert_int_equal(builder_add_cable(&drawing->builder, &link, NULL), 0);
}

static void draw_part(struct drawing *drawing, char *part)
{
    char *rest = part + strcspn(part, "-=*"), sign = *rest, description[32];
    int64_t hosts = 0;

    *rest++ = '\0';
    if (sign == '=')
        draw_adapter(drawing, part, rest);
    if (sign == '*')
        assert_true(number_parse(rest, 1, 200, &hosts));
    while (hosts-- > 0) {
        snprintf(description, sizeof description, "h%" PRIu64 " mlx5_0", drawing->adapters + 1);
        draw_adapter(drawing, part, description);
    }
    if (sign == '-') {
        struct link link = {.near = next_port(drawing, part)};
        link.far = next_port(drawing, rest);
        assert_int_equal(builder_add_cable(&drawing->builder, &link, NULL), 0);
    }
}

struct fabric *sketch(const char *parts, const char *assignment)
{
    struct drawing drawing = {.builder.source = "sketch"};
    struct strlist list = {0};
    struct settings settings;
    struct error error;

    make_settings(&settings, assignment);
    assert_int_equal(strlist_split(&list, parts, ","), 0);
    for (size_t i = 0; i < list.count; i++)
        draw_part(&drawing, text_trim(list.items[i]));
    struct fabric *fabric = must(builder_finish(&drawing.builder, &settings, &error), &error);
    builder_free(&drawing.builder);
    strlist_free(&drawing.switches);
    strlist_free(&list);
    settings_free(&settings);
    return fabric;
}

const struct fabric_switch *switch_named(const struct fabric *fabric, const char *name)
{
    for (uint32_t i = 0; i < fabric->switch_count; i++)
        if (!strcmp(fabric->switches[i].name, name))
            return &fabric->switches[i];
    fail_msg("no switch is named %s", name);
}

char *fabric_dump(const struct fabric *fabric)
{
    struct buffer text = {0};

    for (uint32_t i = 0; i < fabric->switch_count; i++) {
        const struct fabric_switch *sw = &fabric->switches[i];
        buffer_printf(&text, "\n" GUID_FORMAT " %s %x %d %u:", sw->guid, sw->name, sw->device_id,
                      sw->has_aggregation_node, sw->level);
        for (const struct fabric_end *end = sw->ends; end < sw->ends + sw->end_count; end++)
            buffer_printf(&text, " %u>%u/%u#%u", end->port, end->peer, end->peer_port, end->cable);
    }
    for (uint32_t i = 0; i < fabric->adapter_count; i++) {
        const struct fabric_adapter *adapter = &fabric->adapters[i];
        buffer_printf(&text, "\n" GUID_FORMAT " %s %s:%u %u/%u %d", adapter->guid,
                      adapter->host == FABRIC_NONE ? "-" : fabric->hosts[adapter->host].name,
                      adapter->name, adapter->port, adapter->switch_index, adapter->switch_port,
                      adapter->ignored);
    }
    assert_false(text.failed);
    return buffer_take(&text);
}

void assert_same_fabric(struct fabric *a, struct fabric *b)
{
    assert_non_null(a);
    assert_non_null(b);
    char *first = fabric_dump(a), *second = fabric_dump(b);
    assert_string_equal(first, second);
    free(first);
    free(second);
    fabric_free(a);
    fabric_free(b);
}

void assert_reported(const struct fabric *fabric, const char *key, const char *expected)
{
    json_object *report = fabric_report(fabric);

    assert_string_equal(json_text(json_object_object_get(report, key)), expected);
    json_object_put(report);
}

int64_t oddity_count(const struct fabric *fabric, const char *kind)
{
    json_object *report = fabric_report(fabric);
    json_object *oddities = json_get(report, "oddities", json_type_array);
    int64_t count = 0;

    assert_non_null(oddities);
    for (size_t i = 0; i < json_length(oddities); i++) {
        json_object *oddity = json_object_array_get_idx(oddities, i);
        if (!kind || json_has_text(oddity, "kind", kind))
            count += json_get_int(oddity, "count", 0);
    }
    json_object_put(report);
    return count;
}
