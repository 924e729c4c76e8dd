#include "am/rest/ufm_input.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/hostlist.h"
#include "common/number.h"
#include "model/fabric/partitions_conf.h"

json_object *ufm_member(json_object *object, const char *key)
{
    json_object *member = NULL;

    json_object_object_get_ex(object, key, &member);
    return member;
}

/* Any value as it was written, without quotes. */
static const char *spelling(json_object *value)
{
    const char *text = json_object_is_type(value, json_type_string) ? json_as_text(value)
                                                                    : json_object_get_string(value);

    return text ? text : "?";
}

int ufm_read_bool(json_object *object, const char *key, bool *value, struct error *error)
{
    json_object *member = ufm_member(object, key);

    if (member && !boolean_parse(spelling(member), value))
        return fail(error, "\"%s\" must be true or false", key);
    return 0;
}

int ufm_read_int(json_object *object, const char *key, int64_t min, int64_t max, int64_t *value,
                 struct error *error)
{
    json_object *member = ufm_member(object, key);

    if (member && !number_parse(spelling(member), min, max, value))
        return fail(error, "\"%s\" must be a number from %" PRId64 " to %" PRId64, key, min, max);
    return 0;
}

int ufm_parse_pkey(const char *text, uint16_t *pkey, struct error *error)
{
    uint64_t number;

    if (!guid_parse(text, &number) || number > UINT16_MAX || !(number & PKEY_DEFAULT))
        return fail(error, "\"%.40s\" is not a PKey, which is hexadecimal, from 0x1 to 0x7fff",
                    text);
    *pkey = number & PKEY_DEFAULT;
    return 0;
}

int ufm_read_pkey(json_object *object, uint16_t *pkey, struct error *error)
{
    json_object *member = ufm_member(object, "pkey");
    const char *text = member ? json_as_text(member) : "";

    if (!text)
        return fail(error, "\"pkey\" must be a text, as \"0x5a\"");
    return *text ? ufm_parse_pkey(text, pkey, error) : 0;
}

static int add_port(struct port_list *ports, uint64_t guid, struct error *error)
{
    if (ports->count == PARTITION_MAX_MEMBERS)
        return fail(error, "a request names at most %d ports", PARTITION_MAX_MEMBERS);
    if (ports->count == ports->capacity) {
        uint64_t *guids = reallocarray(ports->guids, 2 * ports->capacity + 16, sizeof *guids);
        if (!guids)
            return fail_memory(error);
        ports->guids = guids;
        ports->capacity = 2 * ports->capacity + 16;
    }
    ports->guids[ports->count++] = guid;
    return 0;
}

/* Appends a text, or an array's texts with commas between them. */
static int join(json_object *list, const char *what, struct buffer *out, struct error *error)
{
    bool is_array = json_object_is_type(list, json_type_array);

    for (size_t i = 0; i < (is_array ? json_length(list) : 1); i++) {
        const char *text = json_as_text(is_array ? json_object_array_get_idx(list, i) : list);
        if (!text || (is_array && !*text))
            return fail(error, "the %s must be a text, or a list of texts", what);
        buffer_printf(out, "%s%s", i ? "," : "", text);
    }
    return out->failed ? fail_memory(error) : 0;
}

static int add_guid(struct port_list *ports, const char *text, struct error *error)
{
    const char *digits = text + (strncasecmp(text, "0x", 2) ? 0 : 2);
    uint64_t guid;

    while (strlen(digits) > 16 && strlen(digits) <= 20 && *digits == '0') /* as UFM allows */
        digits++;
    if (!guid_parse(digits, &guid) || !guid)
        return fail(error, "\"%.40s\" is not a port GUID", text);
    return add_port(ports, guid, error);
}

int ports_add_guids(struct port_list *ports, json_object *guids, struct error *error)
{
    struct buffer text = {0};
    struct strlist items = {0};
    int result = join(guids, "GUIDs", &text, error);

    if (result == 0 && strlist_split(&items, buffer_text(&text), ", ") < 0)
        result = fail_memory(error);
    for (size_t i = 0; i < items.count && result == 0; i++)
        result = add_guid(ports, items.items[i], error);
    strlist_free(&items);
    buffer_free(&text);
    return result;
}

static int add_host(struct port_list *ports, const struct fabric *fabric, const char *name,
                    struct error *error)
{
    uint32_t index = fabric_find_host(fabric, name);

    if (index == FABRIC_NONE)
        return strlist_add(&ports->unknown_hosts, name) < 0 ? fail_memory(error) : 0;
    const struct fabric_host *host = &fabric->hosts[index];
    for (uint32_t i = 0; i < host->adapter_count; i++)
        if (add_port(ports, fabric->adapters[host->rails[i]].guid, error) < 0)
            return -1;
    return 0;
}

int ports_add_hosts(struct port_list *ports, const struct fabric *fabric, json_object *hosts,
                    struct error *error)
{
    struct buffer text = {0};
    struct strlist names = {0};
    int result = join(hosts, "hosts", &text, error);

    if (result == 0)
        result = hostlist_expand(buffer_text(&text), &names, error);
    if (result == 0 && names.count == 0)
        result = fail(error, "the request names no host");
    for (size_t i = 0; i < names.count && result == 0; i++)
        result = add_host(ports, fabric, names.items[i], error);
    if (result == 0 && ports->unknown_hosts.count == names.count)
        result = ports_fail_for_unknown(ports, error);
    strlist_free(&names);
    buffer_free(&text);
    return result;
}

int ports_fail_for_unknown(const struct port_list *ports, struct error *error)
{
    const struct strlist *unknown = &ports->unknown_hosts;
    struct buffer names = {0};
    size_t shown = 0;

    for (; shown < unknown->count && names.length < sizeof error->text / 2; shown++)
        buffer_printf(&names, "%s%s", shown ? ", " : "", unknown->items[shown]);
    if (shown < unknown->count)
        buffer_printf(&names, " and %zu more", unknown->count - shown);
    error_format(error, "not in the fabric: %s", buffer_text(&names));
    buffer_free(&names);
    return -1;
}

bool ports_put_unknown(const struct port_list *ports, json_object *reply)
{
    if (ports->unknown_hosts.count == 0)
        return false;
    json_object *names = json_object_new_array();
    for (size_t i = 0; i < ports->unknown_hosts.count; i++)
        json_push(names, json_new_text(ports->unknown_hosts.items[i]));
    json_put(reply, "unknown_hosts", names);
    return true;
}

void ports_free(struct port_list *ports)
{
    free(ports->guids);
    strlist_free(&ports->unknown_hosts);
    *ports = (struct port_list){0};
}
