# A table of settings, as `sharp_am -c -` writes it, as roff.

/^$/ { help = "" }
/^# Takes .*\. Default: / {
    at = index($0, ". Default: ")
    takes = substr($0, 3, at - 2)
    initial = substr($0, at + 11)
    next
}
/^# / { help = help escape(substr($0, 3)) "\n" }
/^[a-z]/ {
    item($1)
    printf "%s.br\n%s\n", help, escape(replace(takes, "|", ", "))
    print initial == "(null)" ? "Unset by default." : "Default: \\fB" escape(initial) "\\fR"
}
