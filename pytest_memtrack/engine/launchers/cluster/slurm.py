"""In place of Slurm's programs: runs a job's first task here, with the variables that Slurm would set.

It needs only Python itself. Options and variables follow the manual pages of Slurm 22.05.
"""

from __future__ import annotations

import json
import math
import os
import re
import shlex
import socket
import subprocess
import sys
import tempfile
from typing import NamedTuple, NoReturn

STEP = "MEMTRACK_SRUN"  # Under srun: the tasks, those on a node, and 1 if each is bound to cards of its own.
VISIBLE = "MEMTRACK_SLURM_GPUS"  # CUDA_VISIBLE_DEVICES as it was passed on, which a wrapper may then narrow.
_SCRIPTS = "MEMTRACK_SBATCH"  # The batch scripts that are running, with their arguments. Outermost first.
_MOST_NESTED = 8
_JOB_ID = "1"

_SHORT = {"N": "nodes", "n": "ntasks", "G": "gpus", "c": "cpus-per-task", "J": "job-name"}
_SHORT |= {"D": "chdir", "a": "array", "p": "partition"}
_SHORT_FLAGS = "EHIKOQVXZhklsuv0123456789"  # With the digits of -K1 and -I60.
# These take no value, unless it follows an equals sign. Nor does any whose name begins with "no-".
_FLAGS = """bcast compress container-entrypoint container-mount-home container-readonly container-remap-root
container-writable contiguous disable-status exact exclusive external-launcher get-user-env help hold
ignore-pbs immediate kill-on-bad-exit label multi-prog nice oom-kill-step overcommit overlap oversubscribe
parsable preserve-env propagate pty quiet quit-on-interrupt reboot requeue resv-ports send-libs spread-job
stepmgr test-only unbuffered usage use-min-nodes verbose version whole x11""".split()  # noqa: SIM905
_SHAPE = ("nodes", "ntasks", "ntasks-per-node", "ntasks-per-gpu", "gpus", "gpus-per-node", "gpus-per-task")
_UNREAD_SHAPE = ("tasks", "tres-per-task", "gpus-per-socket")
# The options that srun takes from its allocation, by the variables that carry them.
_VARIABLES = {
    name: f"SLURM_{name.upper().replace('-', '_')}"
    for name in (*_SHAPE, "gpu-bind", "cpus-per-task", "job-name")
} | {"nodes": "SLURM_JOB_NUM_NODES", "partition": "SLURM_JOB_PARTITION"}


def _refuse(problem: str) -> NoReturn:
    sys.exit(f"memtrack's {sys.argv[1]}: {problem}")


def _parse(words: list[str], flags: tuple[str, ...] = ()) -> tuple[dict[str, str], list[str]]:
    """The options by their long names, and the words after them."""
    options: dict[str, str] = {}
    words = list(words)
    while words and words[0].startswith("-") and (word := words.pop(0)) != "--":
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            is_whole = bool(equals) or name in (*_FLAGS, *flags) or name.startswith("no-")
        else:
            letters = word[1:].lstrip(_SHORT_FLAGS + "".join(each for each in flags if len(each) == 1))
            name, value, is_whole = _SHORT.get(letters[:1], letters[:1]), letters[1:], len(letters) != 1
        if not is_whole and words and not words[0].startswith("-"):
            value = words.pop(0)
        name = "ntasks-per-node" if name == "tasks-per-node" else name
        is_cut_short = len(name) > 1 and name not in _SHAPE and any(each.startswith(name) for each in _SHAPE)
        if is_cut_short or name in _UNREAD_SHAPE:
            _refuse(f"--{name} is not read. Give the job's shape with --{', --'.join(_SHAPE)} or --gres.")
        options[name] = value
    if ":" in words[:1] or "hetjob" in words[:1] or "multi-prog" in options:
        _refuse("heterogeneous jobs and --multi-prog are not supported. Give memtrack each part's command.")
    return options, words


def directives(script: str) -> list[str]:
    """The #SBATCH lines, up to the script's first command."""
    head = re.match(r"(?:\s*#.*\n)*", script + "\n")
    return re.findall(r"(?m)^#SBATCH\s(.*)", head[0]) if head else []


class Shape(NamedTuple):
    nodes: int
    tasks: int
    tasks_per_node: int
    gpus_per_node: int  # Zero if the job does not say.
    gpus_per_task: int  # Zero if a task sees all of its node's.


def _number(options: dict[str, str], name: str) -> int:
    """Zero if it is not given. It may follow a type of card, and of a range the lowest counts."""
    if name not in options:
        return 0
    if not (found := re.fullmatch(r"(?:[^:]+:)?(\d+)(?:-\d+)?", options[name])):
        _refuse(f"--{name} needs a number, and got {options[name]!r}.")
    return int(found[1])


def _shape(options: dict[str, str]) -> Shape:
    nodes, tasks, per_node, per_gpu, gpus, on_node, per_task = (_number(options, name) for name in _SHAPE)
    if gres := re.search(r"(?:^|[,/])gpu(?::[^:,]+?)??(?::(\d+))?(?:,|$)", options.get("gres", "")):
        on_node = int(gres[1] or 1)
    if tasks and per_gpu and not (gpus or on_node):
        gpus = math.ceil(tasks / per_gpu)
    if not (tasks or per_node):
        tasks, per_node = (each // per_task if per_task else each * per_gpu for each in (gpus, on_node))
    if not nodes and tasks and per_node:
        nodes = math.ceil(tasks / per_node)
    # Only the cluster knows how many cards its nodes have. Eight is usual.
    nodes = nodes or math.ceil((gpus or tasks * per_task) / (on_node or 8)) or 1
    tasks = tasks or nodes * (per_node or 1)
    nodes = min(nodes, tasks)
    per_node = per_node if per_node * nodes >= tasks >= per_node else math.ceil(tasks / nodes)
    return Shape(nodes, tasks, per_node, on_node or math.ceil(gpus / nodes) or per_task * per_node, per_task)


def export_to_bash() -> None:
    """As functions, these programs outlast what `bash -l` and `module load` do to the PATH."""
    for program in os.scandir(os.path.join(os.path.dirname(os.path.realpath(__file__)), "slurm-bin")):
        os.environ[f"BASH_FUNC_{program.name}%%"] = f'() {{ {shlex.quote(program.path)} "$@"; }}'


def _allocate(options: dict[str, str], name: str) -> None:
    array = options.get("array") and os.environ.get("SLURM_ARRAY_TASK_ID", options["array"])
    for variable in [each for each in os.environ if each.startswith("SLURM_") or each == STEP]:
        del os.environ[variable]  # Those of a job that submits this one.
    shape, host = _shape(options), socket.gethostname()
    # Every name is this machine's, so a script that looks one up reaches no other.
    hosts = f"{host},127.0.0.[2-{shape.nodes}]" if shape.nodes > 1 else host
    _set(JOB_NAME=name, JOB_ID=_JOB_ID, JOBID=_JOB_ID, SUBMIT_DIR=os.getcwd(), SUBMIT_HOST=host)
    _set(NODELIST=hosts, JOB_NODELIST=hosts, CPUS_ON_NODE=os.cpu_count())
    os.environ["SLURMD_NODENAME"] = host
    if array:
        if not (index := re.fullmatch(r"(\d+)(?:-\1)?(?:%\d+)?", array)):
            _refuse("each job of an array may need other memory. Name one, as in sbatch --array=0 SCRIPT.")
        _set(ARRAY_JOB_ID=_JOB_ID, ARRAY_TASK_ID=index[1], ARRAY_TASK_COUNT=1)
    _place(options, shape, shape.gpus_per_node)


def _place(options: dict[str, str], shape: Shape, gpus: int) -> None:
    """Make this process the first of that shape, with that many cards in sight."""
    os.environ.update({variable: options[name] for name, variable in _VARIABLES.items() if name in options})
    _set(NNODES=shape.nodes, JOB_NUM_NODES=shape.nodes, PROCID=0, LOCALID=0, NODEID=0)
    _set(TASKS_PER_NODE=f"{shape.tasks_per_node}(x{shape.nodes})".removesuffix("(x1)"))
    if options.keys() & {"ntasks", "ntasks-per-node", "ntasks-per-gpu"}:
        _set(NTASKS=shape.tasks, NPROCS=shape.tasks)
    if gpus:
        # In a real run, the cards that the user has named stay the first.
        named = filter(None, os.environ.get("CUDA_VISIBLE_DEVICES", "").split(","))
        cards = list(dict.fromkeys([*named, *map(str, range(gpus))]))[:gpus]
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(cards)
        _set(GPUS_ON_NODE=shape.gpus_per_node, JOB_GPUS=",".join(map(str, range(shape.gpus_per_node))))
    os.environ[VISIBLE] = os.environ.get("CUDA_VISIBLE_DEVICES", "")
    exports = (each.partition("=") for each in options.get("export", "").split(","))
    os.environ.update({name: value for name, equals, value in exports if equals})
    os.chdir(options.get("chdir", "."))


def _set(**values: object) -> None:
    os.environ.update({f"SLURM_{name}": str(value) for name, value in values.items()})


def _run(command: list[str], **streams: int) -> NoReturn:
    if not command:
        _refuse("there is no command to run.")
    export_to_bash()  # Again, since sh drops them.
    sys.exit(subprocess.call(command, close_fds=False, **streams))  # type: ignore[arg-type]


def _bound_gpus(options: dict[str, str], shape: Shape) -> int:
    """How many cards a task sees, if no other task sees them. Otherwise zero."""
    if "gpu-bind" not in options:
        return shape.gpus_per_task or int(options.get("ntasks-per-gpu") == "1")
    found = re.fullmatch(r"(?:verbose,)?(?:per_task:(\d+)|single:(1))", options["gpu-bind"])
    return int(found[1] or found[2]) if found else 0


def srun(words: list[str]) -> None:
    options, command = _parse(words)
    # A real allocation, in which memtrack itself was started, may be smaller than the job.
    is_outgrown = VISIBLE not in os.environ and options.keys() & {"nodes", "ntasks"}
    if "SLURM_JOB_ID" not in os.environ or is_outgrown:
        if not options.keys() & {*_SHAPE, "gres"}:
            _refuse("it asks for no nodes or GPUs. If its script has #SBATCH lines, start it with sbatch.")
        _allocate({name: value for name, value in options.items() if name != "chdir"}, " ".join(command[:1]))
    given = {name: os.environ[variable] for name, variable in _VARIABLES.items() if variable in os.environ}
    if options.keys() & {"nodes", "ntasks-per-node"} and "ntasks-per-node" in given | options:
        given.pop("ntasks", None)
    if "SLURM_GPUS_ON_NODE" in os.environ and not options.keys() & {"gpus", "gres"}:
        given["gres"] = f"gpu:{options.get('gpus-per-node', os.environ['SLURM_GPUS_ON_NODE'])}"
    elif "gpus" in options:
        given.pop("gpus-per-node", None)
    shape = _shape(given | options)
    gpus = _bound_gpus(given | options, shape) or shape.gpus_per_node
    _place({**options, "ntasks": str(shape.tasks)}, shape, gpus)
    _set(STEP_ID=0, STEPID=0, STEP_NODELIST=os.environ.get("SLURM_JOB_NODELIST", socket.gethostname()))
    _set(STEP_NUM_NODES=shape.nodes, STEP_NUM_TASKS=shape.tasks, LAUNCH_NODE_IPADDR="127.0.0.1")
    _set(STEP_TASKS_PER_NODE=os.environ["SLURM_TASKS_PER_NODE"])
    has_own_cards = 0 < gpus * shape.tasks_per_node <= shape.gpus_per_node
    os.environ[STEP] = f"{shape.tasks} {shape.tasks_per_node} {int(has_own_cards)}"
    if any(name.startswith("container") for name in options):
        print("memtrack: srun's container is left out, and its command runs here", file=sys.stderr)
    _run(command)


def salloc(words: list[str]) -> None:
    options, command = _parse(words)
    _allocate(options, " ".join(command[:1]))
    _run(command)


def sbatch(words: list[str]) -> None:
    """It waits for the job, whose output goes to standard error: callers read the id from the other."""
    options, command = _parse(words, ("wait", "W"))
    with tempfile.NamedTemporaryFile("w") as spooled:
        if not command:
            spooled.write(f"#!/bin/sh\n{options['wrap']}\n" if "wrap" in options else sys.stdin.read())
            spooled.flush()
        path = os.path.realpath(command[0] if command else spooled.name)
        with open(path, encoding="utf-8-sig", errors="replace", newline="") as file:
            script = file.read()
        if "\r\n" in script:
            _refuse(f"{path} has Windows line endings, which Slurm refuses. Save it with Unix ones.")
        if "quiet" not in options:
            print(_JOB_ID if "parsable" in options else f"Submitted batch job {_JOB_ID}", flush=True)
        running, job = json.loads(os.environ.get(_SCRIPTS, "[]")), [path, options.get("export"), *command[1:]]
        if job in running:  # So as to go on after its time limit.
            return print(f"memtrack: {path} submits itself again, which is passed over", file=sys.stderr)
        if len(running) == _MOST_NESTED:
            _refuse(
                f"{path} is submitted by a chain of {_MOST_NESTED} jobs. Give memtrack one job's command."
            )
        os.environ[_SCRIPTS] = json.dumps([*running, job])
        lines = (_parse(shlex.split(line, comments=True), ("wait", "W"))[0] for line in directives(script))
        options = {name: value for line in lines for name, value in line.items()} | options
        _allocate(options, os.path.basename(command[0]) if command else "sbatch")
        first = script.partition("\n")[0]
        interpreter = first[2:].strip().split(None, 1) if first.startswith("#!") else ["bash"]
        _run([*interpreter, path, *command[1:]], stdin=subprocess.DEVNULL, stdout=sys.stderr.fileno())


def _hostnames(hosts: str) -> list[str]:
    """From a list such as "login,gpu[01-03,07]"."""
    names = []
    for stem, ranges, end in re.findall(r"([^,\[]+)(?:\[(.*?)\]([^,]*))?", hosts):
        for first, _, last in (each.partition("-") for each in ranges.split(",")):
            numbers = range(int(first), int(last or first) + 1) if first else ()
            names += [f"{stem}{number:0{len(first)}}{end}" for number in numbers] or [stem]
    return names


def scontrol(words: list[str]) -> None:
    """It answers what launch scripts ask. Whatever would change a job does nothing."""
    verb, subject, argument, *_ = *(word for word in words if not word.startswith("-")), "", "", ""
    if verb == "show" and subject.startswith("hostname"):
        print(*_hostnames(argument or os.environ.get("SLURM_JOB_NODELIST", "")), sep="\n")
    elif verb == "show" and subject.startswith("job"):
        script = json.loads(os.environ.get(_SCRIPTS, '[[""]]'))[-1][0]
        print(f"JobId={_JOB_ID}\n   Command={script}\n   WorkDir={os.environ.get('SLURM_SUBMIT_DIR', '')}")


def scancel(words: list[str]) -> None:
    """The cluster's real jobs are left alone."""


if __name__ == "__main__":
    programs = {each.__name__: each for each in (srun, salloc, sbatch, scontrol, scancel)}
    try:
        programs[sys.argv[1]](sys.argv[2:])
    except (OSError, ValueError) as error:
        _refuse(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
