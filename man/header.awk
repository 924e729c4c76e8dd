# A public header as roff: each comment at the margin is a paragraph, and the rest is code.

function end_code() {
    if (in_code)
        print ".fi\n.RE"
    in_code = 0
}

/^\/\*/ {
    end_code()
    in_comment = 1
    print ".PP"
}
in_comment {
    in_comment = $0 !~ /\*\/$/
    sub(/ *\*\/$/, "")
    sub(/^(\/\*| \*) */, "")
    print $0 == "" ? ".PP" : escape($0)
    next
}
/^#(if|else|endif|include|pragma)/ || /^#define [A-Z_]*(_H$|EXPORT )/ || /^extern "C"/ || /^}$/ { next }
/^$/ { end_code(); next }
{
    if (!in_code)
        print ".PP\n.RS 4\n.nf"
    in_code = 1
    sub(/^[A-Z_]*EXPORT /, "")
    sub(/^         +/, "        ")
    print escape($0)
}
END { end_code() }
