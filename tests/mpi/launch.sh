#!/usr/bin/env bash
# Runs a job for two minutes at most. MPICH and Open MPI are kept to shared memory and loopback.
#
# usage: launch.sh MPIEXEC RANKS PROGRAM [ARGUMENT...]
set -euo pipefail

# hwloc's plug-ins look for devices, which we do not use, and leak, which sanitizers would report.
export HWLOC_PLUGINS_PATH=/dev/null

case $("$1" --version 2>&1 || true) in
*HYDRA*)
    export UCX_TLS=sm,self
    options=(-launcher fork -hosts 127.0.0.1 -iface lo)
    ;;
*"Open MPI"* | *OpenRTE*)
    # Its launcher connects only over loopback, but has no option to listen only there.
    export PRTE_MCA_prte_if_include=lo
    options=(--oversubscribe --bind-to none --mca pml ob1 --mca btl "self,vader")
    if [ "$(id -u)" -eq 0 ]; then
        options+=(--allow-run-as-root)
    fi
    ;;
*) options=() ;;
esac

exec timeout 120 "$1" "${options[@]}" -n "${@:2}"
