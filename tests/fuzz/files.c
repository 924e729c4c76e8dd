/* Files that administrators and other programs write. */
#include "tests/fuzz/fuzz.h"

#include "am/driver/ufm/access.h"
#include "am/driver/ufm/names.h"
#include "am/rest/tokens.h"
#include "model/alloc/allocator.h"
#include "model/fabric/partitions_conf.h"
#include "soft/an/settings.h"
#include "soft/protocol/datagram.h"
#include "spank/site.h"

static void use_fabric(struct fabric *fabric, const struct settings *settings)
{
    struct error error;

    if (!fabric)
        return;
    fuzz_check_json(fabric_report(fabric));
    struct allocator *allocator = allocator_create(fabric, settings, &error);
    if (allocator)
        allocator_free(allocator);
    fabric_free(fabric);
}

void fuzz_fabric(const char *bytes, size_t count)
{
    struct settings settings;
    struct error error;

    REQUIRE(settings_init(&settings, NULL) == 0);
    struct fabric *fabric = fabric_from_text("input", bytes, count, &settings, &error);
    if (fabric)
        free(fabric_file_for_ibsim(fuzz_file(bytes, count), &error));
    use_fabric(fabric, &settings);
    settings_free(&settings);
}

static void load_with_file(const char *key, const char *path)
{
    const char *text = fuzz_small_fabric_text();
    struct settings settings;
    struct error error;

    REQUIRE(settings_init(&settings, NULL) == 0);
    REQUIRE(setting_set(&settings_table, &settings, key, path, NULL) == 0);
    use_fabric(fabric_from_text("small", text, strlen(text), &settings, &error), &settings);
    settings_free(&settings);
}

void fuzz_guid_map(const char *bytes, size_t count)
{
    const char *path = fuzz_file(bytes, count);

    load_with_file("host_map_file", path);
    load_with_file("ignore_host_guids_file", path);
}

void fuzz_virtualization(const char *bytes, size_t count)
{
    load_with_file("fabric_virt_file", fuzz_file(bytes, count));
}

static void ignore_warning(const char *message)
{
    REQUIRE(*message);
}

static int read_settings(const struct setting_table *table, void *values, const char *bytes,
                         size_t count, struct error *error)
{
    struct textfile file;

    REQUIRE(setting_table_init(table, values, NULL) == 0);
    if (textfile_from_bytes(&file, "input", bytes, count, error) < 0)
        return -1;
    int result = setting_table_read(table, values, &file, ignore_warning, error);
    textfile_close(&file);
    return result;
}

/* `blank` is zeroed room for the same struct as `values`. */
static void require_settings_read_back(const struct setting_table *table, const void *values,
                                       void *blank)
{
    struct error error;
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);

    REQUIRE(out && setting_table_write(table, values, out) == 0 && fclose(out) == 0);
    REQUIRE(read_settings(table, blank, text, length, &error) == 0);
    for (const struct setting *row = table->rows; row < table->rows + table->count; row++)
        REQUIRE(row->secret || !setting_differs(row, values, blank));
    setting_table_free(table, blank);
    free(text);
}

void fuzz_daemon_settings(const char *bytes, size_t count)
{
    struct am_settings settings = {0};
    struct pkey_pool pool;
    struct error error;
    char url[UFM_MAX_URL + 1];

    if (read_settings(&am_settings_table, &settings, bytes, count, &error) == 0) {
        require_settings_read_back(&am_settings_table, &settings, &(struct am_settings){0});
        pkey_pool_parse(settings.ufm_pkey_pool, &pool, &error);
        ufm_url_parse(settings.ufm_url, url, &error);
    }
    am_settings_free(&settings);
}

void fuzz_site_settings(const char *bytes, size_t count)
{
    struct site site = {0};

    if (read_settings(&site_table, &site, bytes, count, NULL) == 0)
        require_settings_read_back(&site_table, &site, &(struct site){0});
    site_free(&site);
}

void fuzz_an_settings(const char *bytes, size_t count)
{
    struct an_settings settings = {0};
    struct error error;

    if (read_settings(&an_settings_table, &settings, bytes, count, &error) == 0) {
        require_settings_read_back(&an_settings_table, &settings, &(struct an_settings){0});
        REQUIRE(settings.address && settings.max_groups_per_tree > 0);
        /* A key that is accepted and then read as none would leave the nodes open. */
        REQUIRE(am_key_value(settings.am_key) || !settings.am_key ||
                !settings.am_key[strspn(settings.am_key, "0xX")]);
    }
    setting_table_free(&an_settings_table, &settings);
}

/* As REST's tokens file, an Authorization header, and UFM's login file. */
void fuzz_tokens(const char *bytes, size_t count)
{
    struct tokens tokens = {0};
    struct ufm_login login;
    struct textfile file;
    struct error error;

    if (tokens_from_text("input", bytes, count, &tokens, &error) < 0)
        REQUIRE(tokens.count == 0);
    tokens_find(&tokens, bytes);
    tokens_free(&tokens);
    if (textfile_from_bytes(&file, "input", bytes, count, &error) == 0) {
        ufm_login_parse(&file, &login, &error);
        textfile_close(&file);
    }
}

void fuzz_partitions(const char *bytes, size_t count)
{
    struct pkey_table table = {0};
    struct error error;

    if (partitions_from_text("input", bytes, count, &table, &error) < 0)
        REQUIRE(table.count == 0);
    for (size_t i = 0; i < table.count; i++) {
        const struct partition *partition = &table.partitions[i];
        REQUIRE(pkey_table_find(&table, partition->pkey) == partition);
        for (size_t j = 0; j < partition->member_count; j++)
            REQUIRE(partition_find(partition, partition->members[j].guid) ==
                    &partition->members[j]);
    }
    pkey_table_free(&table);
}

void fuzz_ufm_replies(const char *bytes, size_t count)
{
    for (enum listing_kind kind = 0; kind < LISTING_KINDS; kind++) {
        struct listing listing = {0};
        struct error error;
        if (listing_parse(kind, bytes, count, &listing, &error) < 0)
            REQUIRE(listing.count == 0);
        for (size_t i = 0; i < listing.count; i++) {
            const struct listed *entry = &listing.entries[i];
            REQUIRE(!ufm_name_is_ours("ours", entry) || !strpbrk(entry->name, "/?#% "));
            for (size_t j = 0; j < entry->port_count; j++)
                REQUIRE(listed_find_port(entry, entry->ports[j].guid) == &entry->ports[j]);
        }
        listing_free(&listing);
    }
}
