#!/bin/sh
# foreign_apt.sh ARCH DIRECTORY ARGUMENT...: apt-get as on an empty system of another architecture.
# Its state stays in DIRECTORY, so this computer's own is untouched and no root is needed.
set -eu

architecture=$1
state=$(realpath -m "$2")
shift 2
mkdir -p "$state/lists/partial" "$state/archives/partial"
touch "$state/status"
exec apt-get -qq -o APT::Architecture="$architecture" -o APT::Architectures="$architecture" \
    -o Dir::Cache="$state" -o Dir::State="$state" -o Dir::State::status="$state/status" \
    -o APT::Sandbox::User="$(id -un)" -o Debug::NoLocking=true "$@"
