#!/bin/sh
# A deployment in several steps, under one detached lock. The steps could be separate CI jobs:
# all that they share is the token.
#
# After `mylock init`, with MYLOCK_URL set: ./deploy.sh
set -eu

# Exits with 75 if another deployment is under way.
token=$(mylock acquire --nonblock --ttl 10m deploy)
trap 'mylock release deploy "$token"' EXIT

for step in build migrate restart; do
    # Gives the step ten minutes, or exits with 76 if the lock has run out.
    mylock renew deploy "$token"
    echo "$step"
done
