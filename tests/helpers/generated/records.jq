# Checks invariants 3 and 4 on one round's records. The input is the daemon's history, and $runs is
# Slurm's log of completed runs. Prints INVARIANT JOB NAME TEXT for each violation.

def lines: split("\n")[] | select(. != "");
def numbers: [scan("[0-9]+(?:-[0-9]+)?") | split("-") | map(tonumber) | range(.[0]; .[-1] + 1)] | sort;
def is_contended: .reason | IN("switch_full", "no_links", "hca_limit", "tenant_limit");

([$jobs | lines | split("\t") | {key: .[0], value: {promise: .[1], words: .[2]}}] | from_entries) as $asked
| .events as $history
| [$runs | lines
   | capture("^JobId=(?<id>[0-9]+) .* Name=(?<name>[^ ]+) JobState=(?<state>[^ ]+) .* NodeList=(?<nodes>[^ ]*) ")
   | select($asked[.name])]
| group_by(.id)[]
| . as $own_runs
| .[-1] as {$id, $name, $state}
| $asked[$name] as {$promise, $words}
| [$history[] | select(.job == $id)] as $events
| [$events[] | select(.event == "granted")] as $grants
| [$events[] | select(.event == "denied")] as $refusals
| [$own_runs[].nodes | numbers | select(length > 0)] as $placements
| ($words | startswith("wait")) as $waits
| ($preemptions | test("preempted JobId=([0-9_+]+\\()?\($id)\\)? ")) as $was_preempted
| ($state | IN("COMPLETED", "PREEMPTED") or $was_preempted) as $ended_well
| ($name | startswith("probe")) as $is_probe
| ($promise | IN("servable", "doubtful")) as $is_bound
| (
    ($grants[] | select((.hosts | numbers) as $hosts | any($placements[]; . == $hosts) | not)
     | [4, "has a grant on \(.hosts), but ran on \([$own_runs[].nodes] | join(" and "))"]),

    (select($promise == "plain" and ($ended_well | not))
     | [2, "does not insist, and ended as \($state)"]),

    (select($is_bound and $waits)
     | select($waits_seen | contains("/\($name).\($id).out:"))
     | [3, "waited for trees while it held nodes"]),

    (select($promise == "servable") | first($refusals[] | select($waits or (is_contended | not)))
     | [3, "could have had trees, but took nodes and was refused: \(.message)"]),

    (select($promise == "exempt") | first($refusals[] | select(.reason == "unknown_host"))
     | [3, "took nodes outside the fabric: \(.message)"]),

    (select($promise == "servable" and $waits and ($is_probe | not))
     | select($refusals == [] and ($ended_well | not))
     | [3, "could have had trees, but ended as \($state)"]),

    (select($is_bound and $grants == [] and ($is_probe | not))
     | select($preemptions | test("for JobId=([0-9_+]+\\()?\($id)\\)?\n"))
     | [3, "preempted, and got no trees"]),

    # A daemon that is killed may lose the grant's event, but only a grant is released.
    (select($is_bound and $grants == [] and $state == "COMPLETED" and ($is_probe | not))
     | select(all($events[]; .event != "released"))
     | [3, "insists, and ran without trees"])
  )
| "\(.[0]) \($id) \($name) \(.[1])"
