#!/usr/bin/env bash
# Unpacks Debian's SLURM into .venv/slurm, where test_slurm.py finds it. Needs root and `apt-get update`.
# It is not installed: SLURM's clients on the PATH delay every start of Snakemake by ten seconds.
set -euo pipefail
cd "$(dirname "$0")/../.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
chmod 755 "$scratch"  # apt downloads as a user of its own
mkdir -p "$scratch"/debs/partial "$scratch"/root/usr/{bin,lib,sbin}
# Some packages still use /lib, and the test mounts only /usr.
ln -s usr/{bin,lib,sbin} "$scratch/root"

apt-get install --quiet --yes --download-only --reinstall --no-install-recommends \
    --option Dir::Cache::archives="$scratch/debs" \
    slurmctld slurmd slurm-client slurm-wlm-basic-plugins munge
for package in "$scratch"/debs/*.deb; do
    dpkg-deb --fsys-tarfile "$package" | tar --extract --keep-directory-symlink --directory "$scratch/root"
done
# The links that Debian's install scripts would make.
for program in "$scratch"/root/usr/sbin/*-wlm; do
    if [ -e "$program" ]; then ln -sf "$(basename "$program")" "${program%-wlm}"; fi
done

mkdir -p .venv
rm -rf .venv/slurm
mv "$scratch/root/usr" .venv/slurm
