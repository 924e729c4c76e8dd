/* How long reading a fabric takes, beside merely cutting its file into lines. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "bench/bench.h"
#include "model/fabric/generate.h"

enum {
    REPEATS = 9
};

static double time_lines(const char *path, size_t *bytes)
{
    double start = bench_cpu_us();
    struct textfile file;
    struct error error;

    if (textfile_open(&file, path, &error) < 0)
        bench_fail(error.text);
    *bytes = file.length;
    while (textfile_next(&file))
        continue;
    textfile_close(&file);
    return bench_cpu_us() - start;
}

static double time_load(const struct settings *settings)
{
    double start = bench_cpu_us();
    struct error error;
    struct fabric *fabric = fabric_load(settings, &error);
    double taken = bench_cpu_us() - start;

    if (!fabric)
        bench_fail(error.text);
    fabric_free(fabric);
    return taken;
}

static void measure(const char *name, const char *path)
{
    double loads[REPEATS], lines[REPEATS];
    struct settings settings;
    struct error error;
    size_t bytes;

    if (settings_init(&settings, &error) < 0 ||
        setting_set(&settings_table, &settings, "topology_file", path, &error) != 0)
        bench_fail(error.text);
    for (size_t i = 0; i < REPEATS; i++) {
        lines[i] = time_lines(path, &bytes);
        loads[i] = time_load(&settings);
    }
    double megabytes = (double)bytes / 1e6, load = bench_quantile(loads, REPEATS, 0.5) / 1e3;
    printf("  %-24s %8.2f %8.1f %8.1f %11.1f\n", name, megabytes, load, load / megabytes,
           bench_quantile(lines, REPEATS, 0.5) / 1e3);
    settings_free(&settings);
}

static void measure_superpod(uint32_t hosts)
{
    struct error error;
    char *text =
        fabric_generate_text(&(struct blueprint){.shape = SHAPE_SUPERPOD, .hosts = hosts}, &error);
    FILE *file = tmpfile();
    char name[32], path[32];

    if (!text)
        bench_fail(error.text);
    if (!file || fputs(text, file) == EOF || fflush(file) == EOF)
        bench_fail("cannot write a temporary file");
    snprintf(name, sizeof name, "SuperPOD, %u nodes", hosts);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(file));
    measure(name, path);
    fclose(file);
    free(text);
}

int main(void)
{
    const char *data = getenv("SHARP_TEST_DATA");
    char selene[4096];

    printf("Reading a fabric, in CPU milliseconds\n");
    printf("  %-24s %8s %8s %8s %11s\n", "", "MB", "reading", "per MB", "lines only");
    for (uint32_t hosts = 256; hosts <= 2048; hosts *= 2)
        measure_superpod(hosts);
    snprintf(selene, sizeof selene, "%s/fabrics/selene-compute.ibnetdiscover", data ? data : "");
    if (data && access(selene, R_OK) == 0)
        measure("Selene", selene);
    else
        printf("  Selene skipped: no public fabrics; set SHARP_TEST_DATA\n");
    return 0;
}
