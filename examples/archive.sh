#!/bin/sh
# A shell handler: the value is on stdin, and the exit status is the outcome.
#
# kpctl consume -t orders -g archive --exec ./archive.sh
set -eu

mkdir -p archive
file="archive/$KPCTL_TOPIC-$KPCTL_PARTITION-$KPCTL_OFFSET.json"
cat > "$file"
if ! grep -q '"id"' "$file"; then
  rm "$file"
  echo "the order has no id" >&2
  exit 65 # unretriable
fi
