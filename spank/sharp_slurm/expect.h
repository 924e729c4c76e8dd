/* Tells sharp_am whether to expect the scheduler plugin, so that it notices if Slurm skips it. */
#ifndef SPANK_SHARP_SLURM_EXPECT_H
#define SPANK_SHARP_SLURM_EXPECT_H

/* A thread of the watcher, which never returns. The argument is its struct site. */
void *expect_plugin_loop(void *site);

#endif
