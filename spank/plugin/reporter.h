#ifndef SPANK_PLUGIN_REPORTER_H
#define SPANK_PLUGIN_REPORTER_H

/*
 * In slurmd: starts `sharp_slurm report`, with these arguments of plugstack.conf, and does not wait
 * for it. It ends with this slurmd. A failure is only logged.
 */
void reporter_start(int count, char **arguments);

#endif
