#!/bin/sh
# Each line of input names the process group now running, or is empty. When the input ends, its
# writer is gone: kill that group and delete the folder $1.

# A process that is killed under libfaketime leaves these behind.
tidy() { rm -f "/dev/shm/faketime_shm_$group" "/dev/shm/sem.faketime_sem_$group"; }

group=
while read -r line; do
    tidy
    group=$line
done
if [ -n "$group" ]; then
    kill -s KILL -- "-$group"
    sleep 1
    tidy
fi
rm -rf -- "$1"
