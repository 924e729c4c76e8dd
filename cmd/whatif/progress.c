#include "cmd/whatif/progress.h"

#include <stdio.h>
#include <unistd.h>

static const char full_bar[] = "########################################";

enum {
    BAR_WIDTH = sizeof full_bar - 1,
    LINE_WIDTH = BAR_WIDTH + sizeof "[] 100%",
};

void progress_start(struct progress *progress, size_t total)
{
    *progress = (struct progress){0, total, -1, total > 0 && isatty(STDERR_FILENO)};
}

void progress_step(void *progress)
{
    struct progress *bar = progress;

    if (!bar->visible)
        return;
    int percent = (int)(++bar->done * 100 / bar->total);
    if (percent != bar->shown)
        fprintf(stderr, "\r[%-*.*s] %3d%%", BAR_WIDTH, percent * BAR_WIDTH / 100, full_bar,
                percent);
    bar->shown = percent;
}

void progress_finish(struct progress *progress)
{
    if (progress->shown >= 0)
        fprintf(stderr, "\r%*s\r", LINE_WIDTH, "");
    progress->shown = -1;
}
