#!/usr/bin/env bash
# usage: make_sysroot.sh FOLDER ARCHITECTURE PACKAGE...
# Unpacks another architecture's Debian packages, and what they depend on. The system's own packages stay as they are.
set -euo pipefail
mkdir -p "$1"
root=$(realpath "$1") architecture=$2
state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
mkdir -p "$state"/{lists,archives}/partial
touch "$state/status"

apt() {
    apt-get -qq -o APT::Architecture="$architecture" -o APT::Architectures="$architecture" -o Dir::State="$state" \
        -o Dir::State::status="$state/status" -o Dir::Cache="$state" -o APT::Sandbox::User="$(id -un)" "$@"
}
apt update
apt install --yes --download-only --no-install-recommends "${@:3}"
for package in "$state"/archives/*.deb; do
    dpkg -x "$package" "$root"
done

# An absolute link would lead out of the folder.
find "$root" -type l -lname '/*' | while read -r link; do
    ln -sfnr "$root$(readlink "$link")" "$link"
done
# Installing OpenBLAS would have made these links.
for file in "$root"/usr/{include,lib}/*/openblas-pthread/*.*; do
    ln -sfr "$file" "${file%/*/*}"
done
