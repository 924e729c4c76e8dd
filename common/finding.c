#include "common/finding.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/buffer.h"

PRINTF_LIKE(5, 0)
static void add(json_object *findings, const char *check, const char *status, const char *mend,
                const char *format, va_list args)
{
    json_object *finding = json_object_new_object();
    char detail[1024];

    vsnprintf(detail, sizeof detail, format, args);
    json_put_text(finding, "check", check);
    json_put_text(finding, "status", status);
    json_put_text(finding, "detail", text_make_printable(detail));
    json_put_text(finding, "mend", mend);
    json_push(findings, finding);
}

void finding_ok(json_object *findings, const char *check, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    add(findings, check, "ok", NULL, format, args);
    va_end(args);
}

void finding_warning(json_object *findings, const char *check, const char *mend, const char *format,
                     ...)
{
    va_list args;

    va_start(args, format);
    add(findings, check, "warning", mend, format, args);
    va_end(args);
}

void finding_fault(json_object *findings, const char *check, const char *mend, const char *format,
                   ...)
{
    va_list args;

    va_start(args, format);
    add(findings, check, "fault", mend, format, args);
    va_end(args);
}
