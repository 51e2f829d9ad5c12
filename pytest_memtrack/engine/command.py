"""Takes one command to its answer: through its launchers and child processes, and over its ranks."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

from ..checks.shared_cards import sharing, sum_ranks, taken
from ..distributed import torchrun
from ..distributed.post import Letter
from ..reports.wording import one_line
from ..results import Result, Verdict
from .answer import Answer, Status, conclude, judged
from .job import Job, Target
from .launchers import stages
from .launchers.handovers import Child, Mistake, Unmeasurable
from .launchers.messages import Restart
from .messages import WAITED, Measured, Task
from .other_ranks import OtherRanks
from .plays import Listener, Play
from .rank_messages import RankMessages

_MOST_NESTED = 12
_NO_JOB = (
    "{name} started no Python that imports torch, so there is nothing to measure. "
    "If it starts the job in a container or on another machine, give memtrack that job's own command."
)
_LEFT_RUNNING = (
    "The command ended while {name} was still running, so that job's figures are incomplete. "
    "Have the script wait for that process."
)
_COPIES = (
    "srun starts {tasks.per_node} copies of the command on a node, which see the same GPUs, and they are not "
    "the ranks of one process group.\n"
    "Give them RANK, LOCAL_RANK and WORLD_SIZE, or start one launcher with --ntasks-per-node=1.\n"
    "If each is a job that picks its own GPU, give --ranks {tasks.count}."
)
_OWN_CARDS = "The first rank is shown only some of its node's cards, so each is taken to have its own."
_FIRST_TASK = "srun starts {tasks.count} tasks that make no process group. Only the first was played."
_STOPPED = "The rest of {name} was not run, since this job was cut. --steps 0 runs it all."


class Command:
    def __init__(self, job: Job, fork: Callable[[Play, RankMessages, Listener], Measured], root: str) -> None:
        self._asked, self._fork, self._root = job, fork, root
        self._import_paths: dict[tuple[str, ...], None] = {}

    def run(self, listener: Listener) -> Answer:
        try:
            answer = self._run(self._asked, listener, None)[0]
        except Mistake as mistake:
            return _failure(self._asked, str(mistake), Status.USAGE)
        except Unmeasurable as problem:
            return _failure(self._asked, str(problem), Status.RAISED)
        if answer.status == Status.FITS and not answer.result.verdicts:
            return _failure(self._asked, _NO_JOB.format(name=self._asked.target.name), Status.USAGE)
        return replace(answer, import_paths=tuple(self._import_paths))

    def _run(self, job: Job, listener: Listener, outer: Play | None) -> tuple[Answer, str]:
        """Returns the answer, and a snapshot of the files that the first rank left."""
        if self._asked.ranks not in (None, job.ranks):
            raise Mistake(
                f"The command starts {job.ranks} ranks, and --ranks says {self._asked.ranks}. Leave it out."
            )
        if job.ranks and max(job.rank, default=0) >= job.ranks:
            raise Mistake(f"There is no rank {max(job.rank)}: the command starts {job.ranks}, from 0.")

        def once(task: Task, listener: Listener, seconds: float) -> Play:
            return self._play(Play(task, outer, self._stage_runner(listener), seconds), letters, listener)

        def scout(letter: Letter) -> str:
            return once(Task(job, letter[0], until=letter), Listener(), math.inf).measured.error or ""

        def play(task: Task, listener: Listener, seconds: float = math.inf) -> Play:
            """As often as it takes, which is nearly always once."""
            last = once(task, listener, seconds)
            while (way := last.measured.again) and not last.measured.interrupted:
                hearer = Listener(progress=listener.progress) if last.measured.is_tentative else listener
                hearer.output(f"memtrack: running the job again, {way}\n", True)
                later = once(task := replace(task, ways=(*task.ways, way)), hearer, seconds)
                last.measured = replace(last.measured, again=None, interrupted=later.measured.interrupted)
                got_further = not last.measured.is_tentative or _calls(later) > _calls(last)
                last = later if later.measured.counts and got_further else last
            return last

        def play_later(job: Job, rank: int, listener: Listener, seconds: float = math.inf) -> Play:
            """A rank that fails alone may need what the first rank wrote, such as a data set's index."""
            files = first.observed.files_before_training
            alone = play(Task(job, rank, impatient=bool(files)), listener, seconds)
            is_stuck = alone.measured.error or (alone.measured.interrupted and alone.is_late)
            if not (is_stuck and files):
                return alone
            with_files = replace(job, launch=replace(job.launch, files=files))
            helped = play(Task(with_files, rank), listener, seconds)
            only_slept = helped.measured.error and alone.measured.error == WAITED
            return play(Task(job, rank), listener, seconds) if only_slept else helped

        def play_quietly(job: Job, rank: int, seconds: float) -> Play:
            progress = Listener(progress=lambda text: listener.progress(f"rank {rank}, {text}"))
            return play_later(job, rank, progress, seconds)

        letters = RankMessages(scout)
        rank, *named = job.rank if job.ranks and job.rank else (0,)
        first = play(Task(job, rank), listener)
        if first.restart:
            listener.output(
                f"memtrack: running the script again, as one of {first.restart.ranks} ranks\n", True
            )
            return self._run(_restarted(job, first.restart), listener, outer)
        packages = first.measured.imports_that_need_a_gpu
        if not (first.measured.interrupted or set(packages) <= set(job.simulated_packages)):
            names = ", ".join(packages)
            listener.output(f"memtrack: running the job again, since importing {names} uses the GPU\n", True)
            return self._run(
                replace(job, simulated_packages=job.simulated_packages + packages), listener, outer
            )
        if _lacked_gpus(first):
            gpus = torchrun.RANKS_PER_NODE
            error = one_line(str(first.measured.error).strip().splitlines()[-1])
            listener.output(
                f"memtrack: the script failed with one GPU, so running it again with {gpus}\n", True
            )
            listener.output(f"memtrack: the error was: {error}\n", True)
            answer, files = self._run(replace(job, launch=replace(job.launch, gpus=gpus)), listener, outer)
            return stages.stating(answer, f"The script failed with one GPU, so it was shown {gpus}."), files
        if _leaves_tasks_out(first) and (tasks := job.launch.tasks).per_node > 1 and not tasks.apart:
            raise Unmeasurable(_COPIES.format(tasks=tasks))
        if stages.did_work(_verdicts(first)):
            self._import_paths[job.import_path] = None
        played, statements, unreported = {rank: first}, [], set[int]()
        if first.stages and not stages.did_work(_verdicts(first)):
            pass  # The command is a launcher, and the job that it started has played the ranks.
        elif job.rank and not job.ranks and stages.did_work(_verdicts(first)):
            raise Mistake(f"--rank {max(job.rank)} needs --ranks, since the command starts no ranks.")
        elif job.rank or not job.ranks:
            for rank in named:
                if not any(each.measured.error or each.measured.interrupted for each in played.values()):
                    played[rank] = play_later(job, rank, listener)
        else:
            (others := OtherRanks(first, play_quietly)).play()
            played, statements, unreported = others.played, others.statements, others.unreported
        answer = self._conclude(job, played, unreported)
        for statement in (*statements, *_about_unplayed(first)):
            answer = stages.stating(answer, statement)
        if handed_over := [self._beside(play, stage) for play in played.values() for stage in play.stages]:
            is_launcher = answer.status != Status.RAISED and not stages.did_work(answer.result.verdicts)
            answer = stages.combined(
                handed_over if is_launcher and first.is_over_early else [*handed_over, answer]
            )
            if first.is_over_early and answer.status == Status.FITS and _is_shell_script(job.target):
                answer = stages.stating(answer, _STOPPED.format(name=job.target.name))
        return answer, first.observed.files

    def _play(self, play: Play, letters: RankMessages, listener: Listener) -> Play:
        try:
            play.measured = self._fork(play, letters, listener)
        finally:
            play.has_ended = True
            play.handovers.close()
        if play.handovers.failure:
            raise play.handovers.failure
        if play.is_over_early:  # The client stopped it, so neither the interruption nor an error counts.
            play.measured = Measured(play.measured.verdict)
        return play

    def _stage_runner(self, listener: Listener) -> Callable[[Play, Job, Child], None]:
        def run_stage(outer: Play, job: Job, child: Child) -> None:
            if outer.depth > _MOST_NESTED:
                raise Unmeasurable(f"{job.target.name} keeps starting itself, and never trains.")
            answer, files = self._run(job, Listener(child.write, listener.progress), outer)
            worked = stages.did_work(answer.result.verdicts)
            if outer.has_ended and not outer.measured.interrupted and answer.status == Status.INTERRUPTED:
                if not worked and (outer.stages or stages.did_work(_verdicts(outer))):
                    return  # A server in the background, such as TensorBoard.
                answer = _failure(job, _LEFT_RUNNING.format(name=job.target.name), Status.RAISED)
            if job.target.kind == "code" and answer.status == Status.RAISED and not worked:
                child.write(f"{answer.result.message}\n", True)  # A probe, as in `python -c "import apex"`.
                return child.tell("exit", 1)
            outer.stages.append(answer)
            if stages.ends_the_command(answer):
                outer.is_over_early = True
                return
            if files:
                child.tell("files", files)
            child.tell("exit", 0)

        return run_stage

    def _conclude(self, job: Job, played: dict[int, Play], unreported: set[int]) -> Answer:
        verdicts = {rank: each.measured.verdict for rank, each in played.items() if each.measured.verdict}
        reported = [rank for rank in played if rank not in unreported]
        if not job.rank:
            verdicts = {r: _of_rank(v, r if len(reported) > 1 else None) for r, v in verdicts.items()}
        broke = any(each.measured.error or each.measured.interrupted for each in played.values())
        if job.ranks and job.may_share_cards and not broke:
            visible = {rank: each.observed.visible_gpus for rank, each in played.items()}
            verdicts = sum_ranks(verdicts, job.launch.ranks_per_node or torchrun.RANKS_PER_NODE, visible)
        measured = {rank: replace(played[rank].measured, verdict=verdicts.get(rank)) for rank in reported}
        return conclude(replace(job, rank=tuple(reported)), measured, self._root)

    def _beside(self, parent: Play, stage: Answer) -> Answer:
        """A process that waits for its child keeps what it has on the GPU."""
        held = {name: taken(d) for v in _verdicts(parent) for name, d in v.measurement.devices.items()}
        if not any(held.values()) or not stage.status.is_verdict:
            return stage
        verdicts = list(stage.result.verdicts)
        for at, verdict in enumerate(stage.result.verdicts):
            for name in filter(held.get, verdict.measurement.devices):
                verdicts[at] = sharing(verdicts[at], name, "the parent process", held[name])
        return judged(stage.result.nodeid, tuple(verdicts), self._root)


def _is_shell_script(target: Target) -> bool:
    return target.kind == "program" and any(
        word.endswith("sh") for word in (target.name, *target.arguments[:1])
    )


def _verdicts(play: Play) -> list[Verdict]:
    return [play.measured.verdict] if play.measured.verdict else []


def _calls(play: Play) -> int:
    return sum(v.measurement.coverage.calls for v in _verdicts(play) if v.measurement.coverage)


def _restarted(job: Job, restart: Restart) -> Job:
    if restart.ranks > torchrun.MOST_RANKS:
        raise Unmeasurable(f"{restart.cause} asks for {restart.ranks:,} ranks, which is too many.")
    per_node = restart.ranks_per_node or job.launch.usual_per_node(restart.ranks)
    launch = replace(job.launch, ranks_per_node=per_node, spawns=restart.spawns)
    return replace(job, ranks=restart.ranks, launch=launch)


def _lacked_gpus(play: Play) -> bool:
    """As Lightning does with `devices=8`: the script counted the GPUs, and raised before it used one."""
    was_told_one = (
        play.observed.counted_gpus and play.task.job.launch.gpus is None and not play.task.job.ranks
    )
    return (
        was_told_one and bool(play.measured.error) and not (play.stages or stages.did_work(_verdicts(play)))
    )


def _leaves_tasks_out(play: Play) -> bool:
    """Whether the job used a GPU, and srun starts other copies of it that are not played as its ranks."""
    job = play.task.job
    if job.launch.tasks.count == 1 or job.tasks_are_ranks or play.measured.error or play.measured.interrupted:
        return False
    return any(name != "cpu" for verdict in _verdicts(play) for name in verdict.measurement.devices)


def _about_unplayed(first: Play) -> Iterator[str]:
    job = first.task.job
    if job.gpu and (job.launch.ranks_per_node or 1) > 1 and not job.may_share_cards:
        yield _OWN_CARDS
    if _leaves_tasks_out(first) and (job.ranks or 1) == 1:
        yield _FIRST_TASK.format(tasks=job.launch.tasks)


def _of_rank(verdict: Verdict, rank: int | None) -> Verdict:
    findings = tuple(replace(finding, rank=rank) for finding in verdict.findings)
    return replace(verdict, measurement=replace(verdict.measurement, rank=rank), findings=findings)


def _failure(job: Job, message: str, status: Status) -> Answer:
    return Answer(
        Result(job.target.nodeid, "failed", (), message, reasons=(message.splitlines()[0],)), status
    )
