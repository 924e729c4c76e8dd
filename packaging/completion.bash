# shellcheck shell=bash
# Completion for slurm-sharp's programs. Verbs, options and settings come from the programs.

# _slurm_sharp_offer WORDS: those that begin as the caller's $current does.
_slurm_sharp_offer() {
    local word
    while read -r word; do
        [[ -z $word || $word != "$current"* ]] || COMPREPLY+=("$word")
    done < <(tr -s ' |' '\n' <<<"$1" | sort -u)
}

# _slurm_sharp_choices NAME: from the sentence "NAME is a, b or c." in the caller's $help.
_slurm_sharp_choices() {
    [[ ${help//$'\n'/ } =~ $1\ is\ ([^.]*) ]] || return 0
    _slurm_sharp_offer "$(sed -E 's/,| or / /g' <<<"${BASH_REMATCH[1]}")"
}

_slurm_sharp_files() {
    compopt -o filenames 2>/dev/null
    mapfile -t COMPREPLY < <(compgen "$1" -- "$current")
}

# _slurm_sharp_settings OWNER: the settings of sharp_am, sharp_an or sharp_slurm, with their help.
_slurm_sharp_settings() {
    local owner=${program%sharp_*}$1
    [[ $owner == */* ]] || owner=$(PATH=$PATH:/usr/local/sbin:/usr/sbin type -P "$owner")
    [[ -x $owner ]] || owner=${owner%/*}/../sbin/${owner##*/}
    case $1 in
    sharp_slurm) "$owner" settings --conf /dev/null ;;
    *) "$owner" -c - ;;
    esac 2>/dev/null
}

_slurm_sharp_keys() {
    _slurm_sharp_settings "$1" | sed -nE "s/^([a-z0-9_]+) .*/$2/p"
}

# _slurm_sharp_setting_value OWNER KEY
_slurm_sharp_setting_value() {
    local takes
    takes=$(_slurm_sharp_settings "$1" | awk -v key="$2" '$1 == key { print last } { last = $0 }')
    if [[ $takes == '# Takes TRUE or FALSE'* ]]; then
        _slurm_sharp_offer 'TRUE FALSE'
    elif [[ $takes =~ ^#\ Takes\ one\ of\ ([^ ]+)\. ]]; then
        _slurm_sharp_offer "${BASH_REMATCH[1]/(null)/}"
    elif [[ $2 =~ _(file|dir|path|socket|helper)$ ]]; then
        _slurm_sharp_files -f
    fi
}

_slurm_sharp_owner() {
    case $1 in
    --site | --plugin) echo sharp_slurm ;;
    --an-set) echo sharp_an ;;
    *) echo sharp_am ;;
    esac
}

# _slurm_sharp_assignments OPTION: offers KEY= for each setting that the option takes.
_slurm_sharp_assignments() {
    if [[ $program == *sharp_cmd ]]; then
        # It takes only the model's settings. The build writes their names in here.
        _slurm_sharp_offer '@MODEL_KEYS@'
    else
        _slurm_sharp_offer "$(_slurm_sharp_keys "$(_slurm_sharp_owner "$1")" '\1=')"
    fi
}

# Completes the value of an option. Fails if the option takes none.
_slurm_sharp_value() {
    local pattern=$'\n'"  (-., )?$1 ([A-Z][^ ]*)"
    if [[ $program == *sharp_a[mn] && $1 == --* && ! $help =~ $'\n'"  $1"[\ ,] ]]; then
        _slurm_sharp_setting_value "sharp_${program##*sharp_}" "${1#--}"
    elif [[ $1 == -O ]]; then
        _slurm_sharp_files -f
    elif [[ $help =~ $pattern || $help =~ \[()"$1 "([A-Z]+) || $help =~ ()" $1 "(LIST) ]]; then
        case ${BASH_REMATCH[2]} in
        FILE* | PATH) _slurm_sharp_files -f ;;
        D | DIR) _slurm_sharp_files -d ;;
        WORDS) _slurm_sharp_offer 'preferred required wait wait= off sat llt any rails= hcas= groups= spare= mnnvl= measure' ;;
        STORE) _slurm_sharp_offer 'etcd sqlite' ;;
        STAGE) _slurm_sharp_choices STAGE ;;
        KEY=VALUE) _slurm_sharp_assignments "$1" ;;
        esac
    else
        return 1
    fi
}

_slurm_sharp_options() {
    _slurm_sharp_offer "--help $(grep -E '^(Usage|  -|  [a-z]+ \[)' <<<"$help" | sed -E 's/(  -.*[^ ])  .*/\1/' |
        grep -oE '[[ ](--[a-z][a-z0-9_-]*|-[A-Za-z]\b)' | cut -c2-)"
    [[ $program != *sharp_a[mn] ]] ||
        _slurm_sharp_offer "$(_slurm_sharp_keys "sharp_${program##*sharp_}" '--\1')"
}

_slurm_sharp_operand() {
    local choices=' \[?([a-z]+(\|[a-z]+)+)\]?$'
    if [[ $program == *sharp_lab && $verb == run ]]; then
        mapfile -t COMPREPLY < <(compgen -c -- "$current")
    elif [[ $program == *sharp_lab && $verb =~ ^(kill|start)$ ]]; then
        _slurm_sharp_offer 'sharp_am sharp_am2 sharp_an watch slurmctld slurmctld2 munged slurmdbd mariadb
            slurmrestd etcd1 etcd2 etcd3 relay relay2'
    elif [[ $program == *sharp_cmd && $verb == resume ]]; then
        _slurm_sharp_offer "$(timeout 2 "$program" drain --json 2>/dev/null | grep -oE '"place": ?"[^"]*' |
            sed -E 's/.*"//; s/\\//g')"
    elif [[ ${help%%$'\n'*} =~ $choices ]]; then
        _slurm_sharp_offer "${BASH_REMATCH[1]}"
    elif [[ $help == *'SHAPE is '* ]]; then
        _slurm_sharp_choices SHAPE
    elif [[ ${help%%$'\n'*} =~ (FILE|TRACE|REQUESTS|LOG)\]?(\.\.\.)?$ ]]; then
        _slurm_sharp_files -f
    fi
}

# Bash splits words at '='. Sets $current, $option, and $key in `--option key=current`.
_slurm_sharp_split() {
    local at=$((COMP_CWORD - 1))
    if [[ $current == = ]]; then
        current=
    elif [[ ${COMP_WORDS[at]} == = ]]; then
        ((at--))
    else
        option=${COMP_WORDS[at]}
        return
    fi
    [[ ${COMP_WORDS[at]} == -* ]] || key=${COMP_WORDS[at--]}
    [[ ${COMP_WORDS[at]} != = ]] || ((at--))
    option=${COMP_WORDS[at]}
}

_slurm_sharp() {
    local program=${1/#\~/$HOME} current=${COMP_WORDS[COMP_CWORD]} option='' key='' verb='' help verbs
    COMPREPLY=()
    help=$("$program" --help 2>/dev/null) || return 0
    verbs=$(sed -nE 's/^(  |(Usage:| +) sharp_lab )([a-z][a-z_-]*) .*/\3/p' <<<"$help")
    if [[ $verbs ]] && ((COMP_CWORD == 1)); then
        [[ $current != -* ]] || verbs='--help --version'
        _slurm_sharp_offer "$verbs"
        return 0
    fi
    [[ -z $verbs ]] || verb=${COMP_WORDS[1]}
    [[ -z $verb ]] || help=$("$program" "$verb" --help 2>/dev/null) || return 0
    _slurm_sharp_split
    if [[ $key ]]; then
        _slurm_sharp_setting_value "$(_slurm_sharp_owner "$option")" "$key"
    elif [[ $option == -[-a-zA-Z]* && $option != -- ]] && _slurm_sharp_value "$option"; then
        :
    elif [[ $current == -* ]]; then
        _slurm_sharp_options
    else
        _slurm_sharp_operand
    fi
    [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace 2>/dev/null
    return 0
}
