"""With no rank named: which ranks to play after rank 0."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace

from ..checks.shared_cards import cards_used
from ..distributed import torchrun
from ..measurement import Measurement
from ..reports.wording import one_line
from .job import Gate, Job
from .messages import WAITED
from .plays import Play

# Plays one rank of a job without its output, for at most that many seconds.
PlayRank = Callable[[Job, int, float], Play]

_MOST_PLAYED = 64
_ALIKE = 0.01
_NO_LIMIT = float("inf")


class OtherRanks:
    def __init__(self, first: Play, play: PlayRank) -> None:
        self._job, self._play = first.task.job, play
        self._per_node = self._job.launch.ranks_per_node or torchrun.RANKS_PER_NODE
        self.played = {0: first}
        self.unreported: set[int] = set()  # Played only for their share of rank 0's card.
        self.statements: list[str] = []

    def play(self) -> None:
        self._follow_sends()
        if len(self.played) > 1:
            self._state("since ranks send to one another, as the stages of a pipeline do")
        if all(map(_passed, self.played.values())) and not any(rank % self._per_node for rank in self.played):
            self._look_at_a_last_rank(self._job.ranks or 1)

    def _follow_sends(self) -> None:
        """Each stage of a pipeline may be the largest. A ring of ranks that are alike is not walked round."""
        first, ring_steps = self.played[0], set[int]()
        waiting = [(0, peer) for peer in _few(first.observed.peers)]
        while waiting and not any(_broke(play) for play in self.played.values()):
            sender, rank = waiting.pop(0)
            if rank in self.played or abs(rank - sender) in ring_steps:
                continue
            if len(self.played) == _MOST_PLAYED:
                self.statements.append(
                    f"Rank {rank} and those beyond it were not played. Name them with --rank."
                )
                return
            play = self.played[rank] = self._play(self._job, rank, _NO_LIMIT)
            if sender == 0 and _kind(play) == _kind(first):
                ring_steps.add(rank)
            else:
                waiting += [(rank, peer) for peer in _few(play.observed.peers)]

    def _look_at_a_last_rank(self, among: int) -> None:
        """Rank 0 cannot tell its own card from cuda:0, so another rank takes two steps."""
        job, first = self._job, self.played[0]
        ranks = range(among - 1, 0, -1)
        rank = next((r for r in ranks if self._per_node == 1 or r % self._per_node), 0)
        if rank in self.played:
            return
        # Another rank may wait forever for a file that rank 0 would write.
        seconds = 30 + 3 * (time.monotonic() - first.started)
        steps = min(job.steps or 2, 2)  # The optimizer's state is live from the second.
        look = self._play(replace(job, steps=steps, gate=Gate()), rank, seconds)
        if _broke(look) or _measurement(look) is None:
            reason = one_line((look.measured.error or WAITED).strip().splitlines()[-1])
            self.statements.append(
                f"Rank {rank} could not run alone, and is taken to be like rank 0: {reason}"
            )
            if among > self._per_node:  # The command's arguments may hold for the first node only.
                self._look_at_a_last_rank(self._per_node)
            return
        cards, local_rank = _cards(look), rank % self._per_node
        may_share = local_rank > 0 and job.may_share_cards
        shared = sorted(cards & _cards(first)) if may_share else []
        # A later rank on an earlier card: the node has fewer cards in use than ranks.
        is_crowded = all(card.isdecimal() and int(card) < local_rank for card in cards)
        if may_share and cards - {"0"} and (is_crowded or set(shared) - {"0"}):
            for other in range(1, local_rank + 1):
                if not any(map(_broke, self.played.values())):
                    self.played[other] = self._play(job, other, _NO_LIMIT)
            self._state(f"since rank {rank} has no card of its own")
        elif shared or self._needs_more(look):
            whole = self._play(job, rank, _NO_LIMIT)
            if not self._needs_more(whole) and _passed(whole):
                self.unreported.add(rank)
            self.played[rank] = whole
            self._state(f"since rank {rank} {'uses cuda:0 too' if shared else 'needs more than rank 0'}")

    def _needs_more(self, play: Play) -> bool:
        return _peak(play) > max(map(_peak, self.played.values())) * (1 + _ALIKE)

    def _state(self, reason: str) -> None:
        *earlier, last = map(str, sorted(self.played))
        self.statements.append(
            f"Played: ranks {', '.join(earlier)} and {last} of {self._job.ranks}, {reason}."
        )


def _few(peers: tuple[int, ...]) -> tuple[int, ...]:
    """A rank that sends to dozens of others is exchanging data with its equals."""
    return peers if len(peers) <= 8 else (*peers[:2], *peers[-2:])


def _measurement(play: Play) -> Measurement | None:
    return play.measured.verdict.measurement if play.measured.verdict else None


def _broke(play: Play) -> bool:
    return bool(play.measured.error or play.measured.interrupted)


def _passed(play: Play) -> bool:
    """A baseline aside, which must be recorded and compared on the same ranks."""
    findings = play.measured.verdict.findings if play.measured.verdict else ()
    return not _broke(play) and not any(
        f.fails and f.kind != "regression" and f.metric != "baseline" for f in findings
    )


def _peak(play: Play) -> int:
    if (measurement := _measurement(play)) is None:
        return 0
    return max((measurement.devices[name].peak.total for name in measurement.default_devices), default=0)


def _cards(play: Play) -> set[str]:
    measurement = _measurement(play)
    return set(cards_used(measurement, play.observed.visible_gpus)) if measurement else set()


def _kind(play: Play) -> tuple[int, int]:
    return _peak(play), len(play.observed.peers)
