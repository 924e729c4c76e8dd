/* sharp_cmd env. What a job's variables are is for Slurm's side to say, so sharp_slurm does it. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cmd/daemon/daemon_verbs.h"

static enum exit_status run_env(struct cli *cli)
{
    const char *argv[6] = {SLURM_HELPER, "env"};
    size_t count = 2;

    if (cli->json)
        argv[count++] = "--json";
    if (cli_option(cli, "host")) {
        argv[count++] = "--host";
        argv[count] = cli_option(cli, "host");
    }
    execv(argv[0], (char *const *)argv);
    return cli_fail(EXIT_REFUSED, "cannot run %s: %s", argv[0], strerror(errno));
}

const struct verb env_verb = {
    .name = "env",
    .summary = "Print the job's variables for a shell",
    .details = "For salloc's own shell, and before mpirun: eval \"$(sharp_cmd env)\"",
    .options =
        (const struct cli_option[]){
            {"host", "NAME", "give this node's adapters, where the job's nodes differ"},
            {0},
        },
    .run = run_env,
};
