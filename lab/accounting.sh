# shellcheck shell=bash
# Slurm's accounting: slurmdbd, and MariaDB under it.

DATABASE_PORT=3306
ACCOUNTING=''

accounting_usage() {
    cat <<'END'
  --accounting       run mariadb and slurmdbd, which are NAMEs too. Associations, limits and QOS
                     are enforced, the licence sharp is a TRES, and the users are in account lab
END
}

accounting_flag() {
    [[ $VERB:$1 == up:--accounting ]] && ACCOUNTING=yes
}

accounting_check() {
    [[ -z $ACCOUNTING ]] ||
        need_programs '--accounting needs slurmdbd and MariaDB' slurmdbd sacctmgr mariadbd mariadb-install-db
}

accounting_configure() {
    local password
    [[ -n $ACCOUNTING ]] || return 0
    # So many licences that only a limit set with sacctmgr binds. Slurm alone judges the licence plain.
    PART_SLURM_LINES+=(AccountingStorageType=accounting_storage/slurmdbd AccountingStorageHost=127.0.0.1
        'AccountingStorageEnforce=associations,limits,qos' 'AccountingStorageTRES=license/sharp,license/plain'
        'Licenses=sharp:10000,plain:10000')
    password=$(head -c 12 /dev/urandom | od -An -tx1 | tr -d ' ')
    (
        umask 077
        cat >"$LAB/etc/slurmdbd.conf" <<END
AuthType=auth/$AUTH
DbdHost=localhost
SlurmUser=$(id -un)
PidFile=$INSIDE/spool/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StoragePort=$DATABASE_PORT
StorageUser=slurm
StoragePass=$password
END
        [[ $AUTH != munge ]] || echo AuthInfo=socket=/run/munge/munge.socket.2 >>"$LAB/etc/slurmdbd.conf"
        # A slurmdbd that has to create the database itself fails with MariaDB 11.8.9's client library.
        cat >"$LAB/etc/mariadb.sql" <<END
create database if not exists slurm_acct_db;
grant all on slurm_acct_db.* to slurm@'127.0.0.1' identified by '$password';
END
    )
    # It is small, and does not wait for the disk. At its start MariaDB clears its tmpdir, so labs
    # must not share one.
    cat >"$LAB/etc/mariadb.cnf" <<END
[mysqld]
datadir=$INSIDE/state/mariadb
tmpdir=$INSIDE/spool
socket=$INSIDE/spool/mariadb.sock
pid-file=$INSIDE/spool/mariadb.pid
bind-address=127.0.0.1
port=$DATABASE_PORT
skip-name-resolve
innodb-buffer-pool-size=64M
innodb-log-file-size=16M
innodb-lock-wait-timeout=900
innodb-flush-log-at-trx-commit=2
innodb-use-native-aio=0
loose-debug-no-sync
END
    ((EUID != 0)) || echo user=root >>"$LAB/etc/mariadb.cnf"
}

accounting_has_daemon() {
    [[ $1 =~ ^(mariadb|slurmdbd)$ && -e $INSIDE/etc/slurmdbd.conf ]]
}

accounting_launch() {
    accounting_has_daemon "$1" || return
    case $1 in
    mariadb) spawn mariadb mariadbd --defaults-file="$INSIDE/etc/mariadb.cnf" --init-file="$INSIDE/etc/mariadb.sql" ;;
    slurmdbd) spawn slurmdbd slurmdbd -D ;;
    esac
}

accounting_is_serving() {
    case $1 in
    mariadb) mariadb --no-defaults --socket="$INSIDE/spool/mariadb.sock" --user="$(id -un)" --execute='select 1' ;;
    slurmdbd) is_listening 6819 && sacctmgr --noheader list cluster ;;
    esac &>/dev/null
}

# must_succeed COMMAND...: what it prints is shown only if it fails.
must_succeed() {
    local output
    output=$("$@" 2>&1) || die "$1 failed:" "$output"
}

# slurmdbd hands out the cluster's id, which slurmctld saves at its first start.
accounting_precede_controller() {
    local users
    accounting_has_daemon slurmdbd || return 0
    must_succeed mariadb-install-db --defaults-file="$INSIDE/etc/mariadb.cnf" --skip-test-db \
        --auth-root-socket-user="$(id -un)"
    start_daemon mariadb
    start_daemon slurmdbd
    must_succeed sacctmgr --immediate add cluster lab
    must_succeed sacctmgr --immediate add account lab
    users=$({ ((EUID == 0)) || id -un; } && list_users)
    [[ -z $users ]] || must_succeed sacctmgr --immediate add user "${users//$'\n'/,}" account=lab
}
