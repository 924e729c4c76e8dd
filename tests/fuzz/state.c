/* What comes from another process of ours: the scheduler plugin's snapshot, and etcd's replies. */
#include "tests/fuzz/fuzz.h"

#include "am/store/etcd_records.h"
#include "common/base64.h"
#include "steer/model.h"

/* A sound snapshot of the small fabric, with a job of each type. */
static json_object *sound_snapshot(void)
{
    struct settings settings;
    struct tenancy tenancy = {.settings = &settings};
    struct policy policy = {&settings, fuzz_small_fabric(), NULL, &tenancy, NULL, NULL, NULL};
    struct chooser *chooser = chooser_create(policy.fabric);
    json_object *reply = json_object_new_object();
    struct buffer list = {0};

    REQUIRE(settings_init(&settings, NULL) == 0 && chooser);
    REQUIRE((policy.allocator = allocator_create(policy.fabric, &settings, NULL)) != NULL);
    for (uint32_t first = 0; first < 2; first++) {
        struct alloc_request request = {.holder = {.cluster = "c", .job = first ? "2" : "1"},
                                        .shape.type = first ? TREE_LLT : TREE_SAT};
        struct refusal refusal = {0};
        struct holding *holding =
            chooser_try(chooser, &policy, &request, (uint32_t[]){first, first + 4}, 2, &refusal);
        REQUIRE(holding);
        allocator_enter(policy.allocator, holding, false);
        snapshot_add_holding(&list, holding, true);
    }
    json_put(reply, "fabric", snapshot_write_fabric(policy.fabric));
    json_put(reply, "rules", snapshot_write_rules(&policy));
    json_put(reply, "holdings", snapshot_write_holdings(&list));
    chooser_free(chooser);
    allocator_free(policy.allocator);
    settings_free(&settings);
    return reply;
}

/* Each four bytes are a part, a place in it, and what to put there. Part 3 cuts it short there. */
static void damage(json_object *parent, const char *key, unsigned part, const unsigned char *edits,
                   size_t count)
{
    size_t length;
    char *bytes = base64_decode(json_get_text(parent, key, ""), &length);

    for (; count >= 4 && length; edits += 4, count -= 4) {
        size_t at = (edits[1] | (size_t)edits[2] << 8) % length;
        if (edits[0] % 4 == part)
            bytes[at] = (char)edits[3];
        else if (edits[0] == 255 && edits[3] % 3 == part)
            length = at;
    }
    json_put(parent, key, json_new_base64(bytes, length));
    free(bytes);
}

/* Whatever the reader accepts must be safe to decide on. */
static void decide_on(struct model *model)
{
    uint32_t hosts[64], count = 0;

    for (; count < model->fabric->host_count && count < COUNT_OF(hosts); count++)
        hosts[count] = count;
    for (unsigned wanted = 2; wanted <= 4 && wanted <= count; wanted++) {
        struct alloc_request request = {.holder.job = "3", .shape.groups = wanted == 4 ? 2 : 1};
        struct selection selection = {hosts, count, wanted, wanted, false, NULL};
        struct refusal refusal = {0};
        holding_free(chooser_steer(model->chooser, &model->policy, &request, &selection));
        holding_free(
            chooser_try(model->chooser, &model->policy, &request, hosts, wanted, &refusal));
        refusal_free(&refusal);
    }
}

void fuzz_snapshot(const char *bytes, size_t count)
{
    json_object *reply = sound_snapshot(), *rules = json_get(reply, "rules", json_type_object);
    json_object *foreign_rules = json_parse_object(bytes, count, NULL);
    struct update update = {0};
    struct error error;

    damage(reply, "fabric", 0, (const unsigned char *)bytes, foreign_rules ? 0 : count);
    damage(reply, "holdings", 1, (const unsigned char *)bytes, foreign_rules ? 0 : count);
    damage(rules, "tenancy", 2, (const unsigned char *)bytes, foreign_rules ? 0 : count);
    if (foreign_rules)
        json_put(reply, "rules", foreign_rules);
    bool is_accepted = update_read(&update, reply, &error) == 0 &&
                       model_apply(update.model, &update, "c", &error) == 0;
    REQUIRE(is_accepted || count >= 4 || foreign_rules);
    if (is_accepted)
        decide_on(update.model);
    update_free(&update);
    json_object_put(reply);
}

void fuzz_etcd_replies(const char *bytes, size_t count)
{
    struct row_list rows = {0};
    struct piece_reader reader = {.list = &rows, .skipped = 2};
    struct error error;
    json_object *reply = etcd_parse_reply(200, bytes, count, &error),
                *pairs = json_get(reply, "kvs", json_type_array);

    etcd_number(json_get(reply, "header", json_type_object), "revision");
    if (pairs)
        pieces_read(&reader, pairs, &error);
    pieces_read(&reader, NULL, &error);
    REQUIRE(rows.count <= json_length(pairs));
    row_list_free(&rows);
    json_object_put(reply);
}
