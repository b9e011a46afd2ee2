"""The script that reads a machine over ssh. It is made of constants alone, writes nothing there, and needs no root."""

import shlex
from collections.abc import Iterator, Sequence

from spark_updates.collect import places
from spark_updates.sources.machine import APT_PLAN, BOOT_SPACE, STORE_FILE, Command

_KINDS = [kind for kind in vars(places).values() if isinstance(kind, places.Kind)]
_PLACES = [place for kind in _KINDS for place in kind.places]
COMMANDS = (places.GPU_PROCESSES, *(place for place in _PLACES if isinstance(place, Command)))
PENDING_COMMANDS = (APT_PLAN, BOOT_SPACE)
_CHANGELOGS = ("nvidia-*", "libnvidia-*", "linux-image-*", "linux-modules-*", "libc6")
_ARCHIVED = (
    *(place for place in _PLACES if isinstance(place, str) and not place.startswith("sos_commands/")),
    "var/lib/fwupd/pending.db",
    *(f"etc/{name}" for name in ("hostname", "os-release", "dgx-release", "localtime", "timezone")),
    *(f"usr/share/doc/{name}/changelog.Debian.gz" for name in _CHANGELOGS),
    "var/lib/apt/lists/*Release",
    "var/lib/apt/periodic/update-success-stamp",
    "var/lib/dkms/nvidia*",
    "run/reboot-required*",
)
# tar would store these as empty.
_KERNEL_FILES = (
    *(f"proc/{name}" for name in ("version", "cmdline", "stat", "driver/nvidia/version", "device-tree/model")),
    *(f"proc/sys/kernel/{name}" for name in ("osrelease", "hostname", "random/boot_id")),
    "proc/self/cgroup",
    "sys/module/nvidia/version",
    "sys/class/dmi/id/sys_vendor",
    "sys/class/dmi/id/product_name",
)
_SCRIPT = """\
cd /
export LC_ALL=C LANGUAGE= PATH="$PATH:/usr/sbin:/sbin"
ask() {{
  number=$1 seconds=$2; shift 2
  command -v "$1" >/dev/null || return
  part out "$number"
  {{ said=$(timeout -k 1 "$seconds" "$@" 2>&1 >&3); status=$?; }} 3>&1
  part err "$number"; printf %s "$said"
  part status "$number"; echo "$status"
}}
send() {{ for file; do [ -f "$file" ] && [ -r "$file" ] && part file "$file" && head -c 1048576 "$file"; done; }}
part clock; date +%s
part zone; readlink etc/localtime
{commands}
send {kernel_files}
for pid in $(timeout -k 1 8 nvidia-smi --query-compute-apps=pid --format=csv,noheader | grep -x '[0-9]*'); do
  send "proc/$pid/cgroup"
done
part sizes; stat -c '%s %n' boot/vmlinu[xz]-* boot/initrd.img-*
part store; cat "${{XDG_DATA_HOME:-$HOME/.local/share}}/spark-updates/{store}"
part closed; for file in {archived}; do [ -e "$file" ] && [ ! -r "$file" ] && echo "$file"; done
part archive; tar -chf - --no-recursion --ignore-failed-read {archived} | gzip -1"""


def script(commands: Sequence[Command]) -> str:
    lines = "\n".join(_command_lines(commands))
    text = _SCRIPT.format(
        commands=lines, kernel_files=" ".join(_KERNEL_FILES), store=STORE_FILE, archived=" ".join(_ARCHIVED)
    )
    return f"{{\n{text}\n}} 2>/dev/null"  # most of the files are absent from any one machine


def _command_lines(commands: Sequence[Command]) -> Iterator[str]:
    for number, command in enumerate(commands):
        yield f"ask {number} {command.seconds:g} {shlex.join(command.arguments)}"
