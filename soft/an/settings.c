#include "soft/an/settings.h"

#include "common/rdma/adapter_name.h"
#include "soft/protocol/endpoint.h"

static int check_adapter(const char *text, struct error *error)
{
    return adapter_name_parse(text, &(struct adapter_name){0}, error);
}

static const struct setting rows[] = {
#define SETTING(...) SETTING_ROW(struct an_settings, __VA_ARGS__)
#include "soft/an/settings.def"
#undef SETTING
};

const struct setting_table an_settings_table = {.rows = rows, .count = COUNT_OF(rows)};
