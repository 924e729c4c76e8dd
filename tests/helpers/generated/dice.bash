# shellcheck shell=bash disable=SC2034
# Random choices that a seed repeats in any release of Bash. They set variables, since a subshell
# would lose the state.

# seed_dice NUMBER...
seed_dice() {
    local sum
    sum=$(cksum <<<"$*")
    DICE=${sum%% *}
}

# roll LOW HIGH: sets ROLL.
roll() {
    DICE=$(((DICE * 1103515245 + 12345) % 2147483648))
    ROLL=$(($1 + DICE / 65536 % ($2 - $1 + 1)))
}

# chance PERCENT
chance() {
    roll 1 100
    ((ROLL <= $1))
}

# pick WORD...: sets PICK.
pick() {
    roll 1 $#
    PICK=${!ROLL}
}
