"""Which machines there are, and which of them each file and run belongs to."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from spark_updates.collect.host_names import as_runs_of, host_of, is_a_name, key_of, mentions, server_of
from spark_updates.collect.opening import Opened
from spark_updates.collect.same_log import Likeness, Log, ran_side_by_side
from spark_updates.model.evidence import Evidence
from spark_updates.model.machine import Fact
from spark_updates.model.runs import Run
from spark_updates.model.wording import counted, listed

_ARCHIVE_SUFFIX = re.compile(r"\.(?:tar(?:\.\w{2,3})?|t[gx]z|zip)$")
_A_TIME = re.compile(r"(?i)(?:old|new|before|after)(?:[-_ ]\w+)?|archived?|backups?|rotated|20\d\d[\d_.-]*")


@dataclass(eq=False)
class Owner:
    """One machine. With no name, it is the owner of what belongs to none that is known."""

    name: str | None = None
    hosts: set[str] = field(default_factory=set)  # the keys of the names that it is known to go by
    labels: set[str] = field(default_factory=set)  # and of its folders' and archives' names
    folders: list[Path] = field(default_factory=list)
    opened: Opened | None = None
    own: Evidence = field(default_factory=Evidence)  # read from the machine itself
    pieces: list[Evidence] = field(default_factory=list)  # read from named files

    @classmethod
    def of_machine(cls, opened: Opened, evidence: Evidence) -> "Owner":
        stated = evidence.facts.get(Fact.HOST_NAME)
        names = [name for name in (opened.host, stated) if name and is_a_name(name)]
        owner = cls(next(iter(names), opened.files.name), set(map(key_of, names)), opened=opened, own=evidence)
        if not (opened.host or opened.files.live):
            owner.folders = [_absolute(opened.files.name)]
            owner.labels = {key_of(label_of(owner.folders[0]))}
            owner.name = next(iter(names), label_of(owner.folders[0]))
        return owner

    @classmethod
    def of_files(cls, place: Path, pieces: Sequence[Evidence]) -> "Owner":
        place = _absolute(str(place))
        owner = cls(label_of(place), labels={key_of(label_of(place))}, folders=[place], pieces=list(pieces))
        owner.take_name_from_runs()
        return owner

    @classmethod
    def of_host(cls, name: str) -> "Owner":
        return cls(name, {key_of(name)})

    @property
    def host_names(self) -> tuple[str, ...]:
        """A folder that is called `slow` names no host, but one that is called `rack2-gpu` may."""
        is_host = self.name and (key_of(self.name) in self.hosts or (self.folders and not self.name.isalpha()))
        stated = (piece.facts.get(Fact.HOST_NAME) for piece in (self.own, *self.pieces))
        return tuple(filter(None, (self.name if is_host else None, self.opened.host if self.opened else None, *stated)))

    @cached_property
    def log(self) -> Log:
        return Log.of([*self.pieces, self.own])

    @property
    def runs(self) -> list[Run]:
        return [run for piece in (*self.pieces, self.own) for run in piece.runs]

    @property
    def has_history(self) -> bool:
        return bool(self.opened) or any(piece.has_package_history for piece in self.pieces)

    def take_name_from_runs(self) -> None:
        named = {key_of(host): host for run in self.runs if (host := host_of(run)) and not server_of(run)}
        if len(named) == 1 and not self.hosts:
            self.hosts, (self.name,) = set(named), named.values()

    def take_in(self, other: "Owner") -> None:
        """Of two copies of one machine, the later says how it stands now."""
        if other.opened and (not self.opened or _taken(other.opened) > _taken(self.opened)):
            self.name, self.opened, self.own, other.own = other.name, other.opened, other.own, self.own
        elif other.hosts and not self.hosts:
            self.name = other.name
        self.own.absorb(replace(other.own, installed={}, gpu_readings=[], gpu_faults=[], setups=[], missing=[]))
        self.hosts, self.labels = self.hosts | other.hosts, self.labels | other.labels
        self.folders, self.pieces = self.folders + other.folders, self.pieces + other.pieces
        self.__dict__.pop("log", None)


def divided(pieces: Sequence[Evidence], opened: Sequence[Owner], by_runs: bool) -> tuple[list[Owner], list[str]]:
    """The machines, and the doubts about them. Without `by_runs`, only logs tell them apart."""
    owners = _distinct([*opened, *_log_folders(pieces, opened)])
    hosts = {key_of(host) for piece in pieces for run in piece.runs if (host := host_of(run))}
    saved = [run for owner in owners for run in owner.own.runs]
    hosts |= {key_of(host) for run in saved if (host := host_of(run))}
    if len(owners) < 2 and not (by_runs and (len(hosts) > 1 or any(map(server_of, saved)))):
        only = replace(owners[0] if owners else Owner(), pieces=list(pieces))
        return [only], _claim_runs(only) if by_runs else []
    return _Division(owners).of(pieces)


def label_of(path: Path) -> str:
    return _ARCHIVE_SUFFIX.sub("", path.name) or str(path)


def name_apart(owners: Sequence[Owner]) -> None:
    """Machines that go by one name are called after their paths."""
    for depth in (1, 2, None):
        counts = Counter(owner.name for owner in owners)
        for owner in (owner for owner in owners if counts[owner.name] > 1 and owner.folders):
            path = owner.folders[0]
            owner.name = str(Path(*path.parts[-depth:-1], label_of(path)) if depth else path)
    counts = Counter()
    for owner in owners:
        counts[owner.name] += 1
        owner.name = owner.name if counts[owner.name] == 1 else f"{owner.name} ({counts[owner.name]})"


def _claim_runs(only: Owner) -> list[str]:
    """Runs that name the one machine and runs that name none form one series. Returns any doubt."""
    host = next(filter(None, map(host_of, only.runs)), None)
    if host is None:
        return []
    is_its_name = key_of(host) in only.hosts | only.labels
    for piece in (*only.pieces, only.own):
        piece.runs = as_runs_of(host, piece.runs) if is_its_name or any(map(host_of, piece.runs)) else piece.runs
    if is_its_name or not (only.hosts and only.opened) or only.opened.files.live:
        return []
    return [f"The runs are of {host}, and the history is of {only.name}. They are taken to be one machine."]


def _log_folders(pieces: Sequence[Evidence], opened: Sequence[Owner]) -> Iterator[Owner]:
    """Each reaches up as far as it can without taking in another's log: `a/var/log` stands for `a`."""
    homes = dict.fromkeys(_log_home(_path(piece)) for piece in pieces if piece.has_package_history)
    others = [*homes, *(folder for owner in opened for folder in owner.folders)]
    logs_below = Counter(folder for home in others for folder in (home, *home.parents))
    for home in homes:
        alone = [folder for folder in home.parents if logs_below[folder] == 1 and len(others) > 1]
        folder = home if len(homes) == 1 else (alone or [home])[-1]
        inside = [piece for piece in pieces if _path(piece).is_relative_to(folder)]
        deeper = [other for other in homes if other != home and other.is_relative_to(folder)]
        own = [piece for piece in inside if not any(map(_path(piece).is_relative_to, deeper))]
        yield Owner.of_files(folder, own)


def _log_home(log: Path) -> Path:
    folder = log.parent
    for name in ("apt", "log", "logs", "var"):
        folder = folder.parent if folder.name == name else folder
    return folder


def _distinct(candidates: Sequence[Owner]) -> list[Owner]:
    owners: list[Owner] = []
    for candidate in candidates:
        same = [owner for owner in owners if _are_one(owner, candidate, only_two=len(candidates) == 2)]
        named = [owner for owner in same if (owner.hosts | owner.labels) & (candidate.hosts | candidate.labels)]
        if len(named or same) == 1:
            (named or same)[0].take_in(candidate)
        else:
            owners.append(candidate)
    return owners


def _are_one(first: Owner, second: Owner, only_two: bool) -> bool:
    """A machine that was opened comes before a folder."""
    if not second.has_history:
        return False
    if only_two and first.opened and first.opened.files.live and not second.opened:
        return True  # --system says so
    likeness = first.log.beside(second.log)
    if likeness is Likeness.AT_ODDS:
        return False
    if first.opened and second.opened:
        names = first.own.facts.get(Fact.HOST_NAME), second.own.facts.get(Fact.HOST_NAME)
        boots = ({boot.boot_id or boot.time for boot in owner.own.boots} for owner in (first, second))
        return names[0] == names[1] and bool(first.hosts & second.hosts or set.intersection(*boots))
    if first.hosts & second.hosts or (first.opened and (only_two or (first.hosts | first.labels) & second.labels)):
        return True
    if (first.hosts and second.hosts) or ran_side_by_side(first.runs, second.runs):
        return False
    return likeness is Likeness.COPIES or (
        bool(first.folders) and not first.opened and _continue_each_other(first, second)
    )


def _continue_each_other(first: Owner, second: Owner) -> bool:
    """Logs with no time in common are one machine's only where their places say so."""
    one, other = first.folders[0], second.folders[0]
    if one.is_relative_to(other) or other.is_relative_to(one) or first.log.complements(second.log):
        return True
    return any(_A_TIME.fullmatch(folder.name) for folder in (one, other))


class _Division:
    """Hands out the files and the runs."""

    def __init__(self, owners: Sequence[Owner]) -> None:
        self._known, self._nobody = list(owners), Owner()
        self._only_in_runs: dict[str, Owner] = {}

    def of(self, pieces: Sequence[Evidence]) -> tuple[list[Owner], list[str]]:
        homes = {id(piece): owner for owner in self._known for piece in owner.pieces}
        places = [homes.get(id(piece)) or self._by_place(piece) for piece in pieces]
        for owner in self._known:
            owner.pieces = [piece for piece, place in zip(pieces, places, strict=True) if place is owner]
            owner.take_name_from_runs()
            owner.pieces = []
        hosts = {key_of(host) for piece in pieces for run in piece.runs if (host := host_of(run))}
        usual = self._known[0] if len(self._known) == 1 and len(hosts) < 2 else self._nobody
        for owner in self._known:
            owner.own = self._keeping_own_runs(owner.own, owner)
        for piece, place in zip(pieces, places, strict=True):
            named = {self._named(host, place) for run in piece.runs if (host := host_of(run))}
            owner = place or (named.pop() if len(named) == 1 and not piece.has_package_history else usual)
            owner.pieces.append(self._keeping_own_runs(piece, owner))
        return self._finished()

    def _by_place(self, piece: Evidence) -> Owner | None:
        path, stated = _path(piece), key_of(piece.facts.get(Fact.HOST_NAME, ""))
        typed = piece.read[0].name if piece.read else ""
        holding = [owner for owner in self._known if any(map(path.is_relative_to, owner.folders))]
        stating = [owner for owner in self._known if stated in owner.hosts]
        found = holding or stating or _most_exactly_named(self._known, typed)
        return found[0] if len(found) == 1 else None

    def _named(self, host: str, holder: Owner | None) -> Owner:
        key = key_of(host)
        if holder and (key in holder.hosts or host == holder.own.facts.get(Fact.HOST_NAME)):
            return holder
        found = [o for o in self._known if key in o.hosts] or [o for o in self._known if key in o.labels]
        return found[0] if len(found) == 1 else self._only_in_runs.setdefault(key, Owner.of_host(host))

    def _keeping_own_runs(self, piece: Evidence, holder: Owner) -> Evidence:
        shares: dict[Owner, Evidence] = defaultdict(Evidence)
        for kind in ("runs", "failed_runs"):
            for run in getattr(piece, kind):
                host = host_of(run)
                getattr(shares[self._named(host, holder) if host else holder], kind).append(run)
        kept = shares.pop(holder, Evidence())
        for owner, share in shares.items():
            owner.pieces.append(share)
        return replace(piece, runs=kept.runs, failed_runs=kept.failed_runs)

    def _finished(self) -> tuple[list[Owner], list[str]]:
        owners = [*self._known, *self._only_in_runs.values()]
        name_apart(owners)
        doubts = list(self._doubts())
        if self._nobody.runs:
            owners.append(self._nobody)
        else:  # only its warnings and sources are kept, which any machine can carry
            for piece in self._nobody.pieces:
                owners[0].pieces.append(Evidence(read=piece.read, warnings=piece.warnings, unread=piece.unread))
        for owner in owners:
            every = [*owner.pieces, owner.own]
            named = iter(as_runs_of(owner.name, (run for piece in every for run in piece.runs)))
            for piece in every:
                piece.runs = [next(named) for _ in piece.runs]
                piece.failed_runs = as_runs_of(owner.name, piece.failed_runs)
        return owners, doubts

    def _doubts(self) -> Iterator[str]:
        if runs := self._nobody.runs:
            yield (
                f"{listed(dict.fromkeys(run.source for run in runs), most=3)}: it cannot be told which machine "
                f"{counted(len(runs), 'run')} came from, so no machine's history is joined with that. "
                "Add a `host` column, or put the machine's name in the file's."
            )
        unused = [p.read[0].name for p in self._nobody.pieces if p.read and replace(p, runs=[]).has_records]
        if unused and not runs:
            yield (
                f"{listed(unused, most=3)}: it cannot be told which machine this describes, so only runs are taken "
                "from it. Put the machine's name in the file's."
            )
        idle = [str(owner.name) for owner in self._known if owner.has_history and not owner.runs]
        if idle and self._only_in_runs:
            strangers = listed((str(owner.name) for owner in self._only_in_runs.values()), most=4)
            yield (
                f"The history of {listed(idle, most=4)} is not joined with the runs of {strangers}, as the names "
                "differ. Read those with --host or --root, or name each one's folder after it."
            )


def _most_exactly_named(owners: Sequence[Owner], path: str) -> list[Owner]:
    """`spark-2.csv` mentions both spark and spark-2."""
    found = {key: owner for owner in owners for key in owner.hosts | owner.labels if mentions(path, key)}
    longest = (owner for key, owner in found.items() if not any(key != other and key in other for other in found))
    return list(dict.fromkeys(longest))


def _taken(opened: Opened) -> float:
    return opened.files.captured.timestamp() if opened.files.captured else float("inf")


def _path(piece: Evidence) -> Path:
    return _absolute(piece.read[0].name) if piece.read else Path("/")


def _absolute(name: str) -> Path:
    return Path(os.path.normpath(Path(name).absolute()))  # a link's own name may be what names the machine
