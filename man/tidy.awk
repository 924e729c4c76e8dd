# Drops the breaks that begin no paragraph, and keeps paths and options fit to be pasted.

/^\.P$/ || /^\.PP$/ { pending = !after_heading; next }
/^\.TH/ { print $0 "\n.nr HY 0\n.nh"; next }
/^\.RE/ { print; next }
{
    if (pending && $0 !~ /^\.(SH|SS|TP)/)
        print ".PP"
    pending = 0
    after_heading = /^\.(SH|SS)/
    print /^[.']/ ? $0 : replace(replace($0, "\\-", "-"), "-", "\\-")
}
