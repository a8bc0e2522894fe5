# Sourced by sge-up.sh and slurm-up.sh. They define `name`, `home`, `master`, `pid_of`, `start` and `stop`.

alive() { pid_of "$1" >/dev/null; }
gone() { ! alive "$1"; }
inside() { nsenter -t "$(pid_of "$master")" --net --uts "$@"; }

# pid_from FILE PROGRAM VARIABLE: print the pid in FILE, if it runs PROGRAM with our value of VARIABLE.
pid_from() {
    local pid
    pid=$(cat "$1" 2>/dev/null) &&
        [[ $(readlink "/proc/$pid/exe") == "$(realpath "$2")" ]] &&
        grep -qzxF "$3=${!3}" "/proc/$pid/environ" && echo "$pid"
}

wait_for() {
    for _ in {1..150}; do "$@" &>/dev/null && return; sleep 0.2; done
    echo "timed out waiting for: $* (see the logs in $home)" >&2
    return 1
}

install_packages() (
    (($(dpkg --status "$@" 2>/dev/null | grep -c '^Status: install ok installed') == $#)) && exit
    # Keep the packages from starting their own daemons and mail server.
    policy=/usr/sbin/policy-rc.d
    if [[ ! -e $policy ]]; then
        trap 'rm -f $policy' EXIT
        printf '#!/bin/sh\nexit 101\n' >$policy && chmod +x $policy
    fi
    export DEBIAN_FRONTEND=noninteractive
    apt-get -qq update
    apt-get -qq -o DPkg::Lock::Timeout=120 install --no-install-recommends "$@" >/dev/null
)

main() {
    case ${1:-start} in
        start) start; echo "$name is up in $home" ;;
        stop) stop ;;
        run) pid=$(pid_of "$master") || { echo "$name is not running" >&2; exit 1; }
             exec nsenter -t "$pid" --net --uts "${@:2}" ;;
        *) echo "usage: $0 [start | run CMD... | stop]" >&2; exit 2 ;;
    esac
}
