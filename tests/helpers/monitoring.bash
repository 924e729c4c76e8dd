# shellcheck shell=bash disable=SC2154,SC2034
# For tests of what sharp_am reports. Teardown must call am_down.
# shellcheck source=tests/helpers/tenants.bash
. "$(dirname "${BASH_SOURCE[0]}")/tenants.bash"

# Breaks out of a formula, a quoted string, a line, an element and a script, if it is let.
HOSTILE=$'=1+1",\\N\\"} 9\n\e[2J</script></title><img src=x onerror=alert(1)>&amp;\xef\xbf\xbf\\'

# verdict_for TENANT JOB HOSTS [WORDS]: as verdict, for a tenant of any name.
verdict_for() {
    local quoted
    quoted=$(jq -n --arg name "$1" '$name')
    verdict "$2" "$3" "${4-}" "${quoted:1:-1}"
}

# Hosts n1 to n8 again, two to a leaf.
use_small_leaves() { sharp_cmd generate fat-tree --hosts 8 --rails 2 --hosts-per-leaf 2 >fabric; }

telemetry() { ask '{"v":1,"op":"telemetry"}' | jq -cr "$1"; }
now_ms() { echo $((${EPOCHREALTIME/[.,]/} / 1000)); }

# Puts markup into the name of every switch and adapter of the file `fabric`.
name_switches_badly() { sed -Ei 's/"(leaf|spine)/"<b>\&lt;\\\1/; s/ mlx5_/ <i>mlx5_/' fabric; }
