#!/bin/sh
# The process of an agent that a test plays: it relays its input and output over two FIFOs.
stage=${0%/*}
PATH=$stage/../bin
# shellcheck disable=SC1091
[ ! -e "$stage/prelude" ] || . "$stage/prelude"
mkfifo "$stage/$$.in" "$stage/$$.out"
echo $$ >"$stage/door"
exec 3<&0 4>"$stage/$$.in" 5<"$stage/$$.out" </dev/null
cat <&3 >&4 5<&- &
exec 3<&- 4>&-
cat <&5
exit 1
