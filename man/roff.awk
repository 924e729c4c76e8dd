# What the converters share.

function replace(text, from, to,    done, at) {
    while ((at = index(text, from))) {
        done = done substr(text, 1, at - 1) to
        text = substr(text, at + length(from))
    }
    return done text
}

# Text that roff prints as it is, and that can be pasted into a shell.
function escape(text) {
    text = replace(replace(text, "\\", "\\e"), "-", "\\-")
    text = replace(replace(text, "'", "\\(aq"), "`", "\\(ga")
    return text ~ /^\./ ? "\\&" text : text
}

function trim(text) {
    sub(/^ +/, "", text)
    sub(/ +$/, "", text)
    return text
}

function item(term) {
    print ".TP\n\\fB" escape(term) "\\fR"
}
