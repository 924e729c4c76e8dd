# shellcheck shell=bash
# A lab with slurmdbd and three users: user1 in physics and user2 in chem, both under science, and
# user3 in lab alone. Load lab.bash first.

knows_account() { in_lab sharp_cmd tenants "$1" --entitled yes 2>&1 | grep -c 'does not know' | grep -qx 0; }

accounts_lab_up() {
    lab_up --accounting --users 3 --slurm AccountingStoreFlags=job_comment "$@"
    in_lab sacctmgr --immediate add account science
    in_lab sacctmgr --immediate add account physics,chem parent=science
    in_lab sacctmgr --immediate add user user1 account=physics
    in_lab sacctmgr --immediate add user user2 account=chem
    wait_for 20 as_user user2 sbatch --test-only -A chem --wrap true
    wait_for 20 knows_account science
}
