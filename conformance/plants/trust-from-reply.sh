# shellcheck shell=bash
source tools/torture/plants/trust-from-reply.sh
hunt g2_a_slow_reply
