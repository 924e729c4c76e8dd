/* The verbs of sharp_slurm that tell this node's facts. Each returns the exit status. */
#ifndef SPANK_FACTS_REPORT_H
#define SPANK_FACTS_REPORT_H

int run_facts(void);
/*
 * What the plugin starts in slurmd. It reports until its standard input, a pipe, is closed. The
 * arguments are the cluster, the node, the plugin's release, and then those of plugstack.conf.
 */
int run_report(int count, char **arguments);

#endif
