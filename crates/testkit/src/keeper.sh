#!/bin/sh
# Each line of input names the process group now running, or is empty. When the input ends, its
# writer is gone: kill that group and delete the folder $1.
group=
while read -r line; do group=$line; done
if [ -n "$group" ]; then
    kill -s KILL -- "-$group"
    sleep 1
fi
rm -rf -- "$1"
