#!/usr/bin/env bash
# serve_slurm.sh PROGRAMS: a one-node SLURM with its files in the current folder, until standard input closes.
# slurm_support.py starts this in new network, mount and host name namespaces.
set -euo pipefail
export PATH=$PATH:/usr/sbin:/sbin

stop() {
    set +e
    if [ -e ctld.pid ]; then
        timeout 20 scancel --full --signal=KILL --user=root
        timeout 20 scancel --user=root
        for _ in {1..50}; do [ -z "$(timeout 2 squeue --noheader)" ] && break; sleep 0.2; done
    fi
    for file in d.pid ctld.pid munge.pid; do
        pid=$(cat "$file") && kill "$pid" && wait "$pid"
    done
}
trap stop EXIT

hostname node
ip link set lo up
# With 127.0.0.1 as its only address, the resolver takes the machine to have no IPv4.
ip address add 127.0.0.2/8 dev lo

mkdir -p etc/slurm state spool
echo "127.0.0.1 localhost node" > etc/hosts
mknod gpu0 c 1 3  # a stand-in, good for scheduling only
echo "Name=gpu Type=standin File=$PWD/gpu0" > etc/slurm/gres.conf
cat > etc/slurm/slurm.conf <<END
ClusterName=test
SlurmctldHost=node(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$PWD/munge.sock
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/spool
SlurmctldPidFile=$PWD/ctld.pid
SlurmdPidFile=$PWD/d.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
KillWait=2
MinJobAge=3600
ReturnToService=2
GresTypes=gpu
NodeName=node NodeAddr=127.0.0.1 CPUs=4 RealMemory=16000 Gres=gpu:standin:1
PartitionName=debug Nodes=ALL Default=YES State=UP
PartitionName=batch Nodes=ALL State=UP
PartitionName=gpu Nodes=ALL State=UP
END

# The job-step plugin drops SLURM_CONF, so the config has to be in its usual place.
ln -s "$1" usr
mount --types overlay overlay --options ro,lowerdir=usr:/usr /usr
mount --types overlay overlay --options ro,lowerdir=etc:/etc /etc

mungekey --create --keyfile="$PWD/munge.key"
munged --foreground --force --key-file="$PWD/munge.key" --socket="$PWD/munge.sock" \
    --pid-file="$PWD/munge.pid" --seed-file="$PWD/munge.seed" >&2 &
until [ -S munge.sock ]; do kill -0 $!; sleep 0.1; done
slurmctld -D >&2 &
slurmd -D >&2 &
for _ in {1..300}; do
    if [ "$(sinfo --noheader --partition=debug --format=%t)" = idle ]; then
        echo ready
        cat > /dev/null
        exit
    fi
    kill -0 $!
    sleep 0.2
done
exit 1
