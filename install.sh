#!/bin/sh
# Installs a released deputy binary, checked against the release's checksums.
#
# Usage: install.sh RELEASES VERSION FOLDER
#   RELEASES  the address that holds vVERSION/, such as https://github.com/OWNER/deputy/releases/download
set -eu
releases=$1 version=$2 folder=$3

if [ "$(deputy --version 2>/dev/null)" = "deputy $version" ]; then
  exit 0
fi
if [ -z "$releases" ]; then
  echo "error: set the CI variable DEPUTY_RELEASES to the address of deputy's releases, or put deputy $version on the runner's PATH" >&2
  exit 2
fi
case "$(uname -s) $(uname -m)" in
  "Linux x86_64") target=x86_64-unknown-linux-musl ;;
  "Linux aarch64") target=aarch64-unknown-linux-musl ;;
  "Darwin x86_64") target=x86_64-apple-darwin ;;
  "Darwin arm64") target=aarch64-apple-darwin ;;
  *) echo "error: no deputy binary is released for $(uname -sm): use a Linux or macOS runner" >&2; exit 2 ;;
esac

archive=deputy-$target.tar.gz
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
for file in "$archive" SHA256SUMS; do
  curl --fail --silent --show-error --location --retry 3 --output "$scratch/$file" "${releases%/}/v$version/$file"
done
if command -v sha256sum >/dev/null; then sum="sha256sum"; else sum="shasum -a 256"; fi
if ! (cd "$scratch" && $sum "$archive" | grep -qxFf - SHA256SUMS); then
  echo "error: $archive does not match the release's checksum, and was not installed" >&2
  exit 1
fi
mkdir -p "$folder"
tar -xzf "$scratch/$archive" -C "$folder" deputy
