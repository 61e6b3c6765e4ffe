#!/bin/sh
# A fake agent's process: it relays its input and output to the test over two FIFOs.
dir=${0%/*}
PATH=$dir/../bin
# shellcheck disable=SC1091
[ ! -e "$dir/on-start" ] || . "$dir/on-start"
mkfifo "$dir/$$.in" "$dir/$$.out"
echo $$ >"$dir/pids"
exec 3<&0 4>"$dir/$$.in" 5<"$dir/$$.out" </dev/null
cat <&3 >&4 5<&- &
exec 3<&- 4>&-
cat <&5
exit 1
