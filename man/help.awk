# A program's --help as roff. `part` is usage, list (its options and verbs) or all.

{ lines[NR] = $0 }

# The length of the option or verb that line n begins with, or 0.
function term_length(n,    line) {
    line = lines[n]
    if (line ~ /^ +sharp_[a-z]+ .*  [a-z]/ && match(line, /  [a-z]( ?[^ ])*$/))
        return RSTART
    if (line !~ /^  [-a-zA-Z]/)
        return 0
    if (match(substr(line, 3), /  /))
        return RSTART + 1
    if (match(line, /^  -[^ ,]+( [A-Z][^ ]*)? /))
        return RLENGTH - 1
    return line ~ /^  -/ || lines[n + 1] ~ /^    / ? length(line) : 0
}

function print_usage(n,    line) {
    line = lines[n]
    sub(/^Usage[^:]*:/, "", line)
    gsub(/  +/, " ", line)
    print (n == 1 ? "" : ".br\n") "\\fB" escape(trim(line)) "\\fR"
}

function print_prose(line) {
    if (state == "list" || line == "")
        print ".PP"
    if (line ~ /^ /)
        print ".RS 4\n" escape(trim(line)) "\n.RE"
    else if (line != "")
        print escape(line)
}

END {
    for (n = 1; n == 1 || lines[n] ~ /^    /; n++)
        if (part != "list")
            print_usage(n)
    if (part == "all")
        print ".PP"
    for (; part != "usage" && n <= NR; n++) {
        if ((size = term_length(n))) {
            term = trim(substr(lines[n], 1, size))
            gsub(/  +/, " ", term)
            item(term)
            text = trim(substr(lines[n], size + 1))
            while (lines[n + 1] ~ /^    / && !term_length(n + 1))
                text = trim(text " " trim(lines[++n]))
            print text == "" ? "\\&" : escape(text)
            state = "list"
        } else if (part == "all") {
            print_prose(lines[n])
            state = "prose"
        }
    }
}
