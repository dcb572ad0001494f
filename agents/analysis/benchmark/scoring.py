"""Scoring one strategy, or a method's seeds, on the benchmark's tasks."""

import importlib.metadata
import os
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from agents.analysis.benchmark import report
from agents.analysis.benchmark.limits import kind_of_network, limits_of, steps_of
from agents.analysis.benchmark.measures import TaskMeasure, parts_of
from agents.analysis.benchmark.report import Benchmark
from agents.analysis.benchmark.results import RESULT_FILE, SeedResult, TaskResult, write_result
from agents.analysis.benchmark.task_run import TaskRun
from agents.analysis.benchmark.tasks import CHECKPOINTS, Task, all_tasks, task
from agents.analysis.comparisons.measures import measured
from agents.analysis.comparisons.methods import GivenMethod, Method, Seed, seeds_of
from agents.arena.running.executors import Pool, open_pool
from agents.arena.statistics import Estimate, mean_interval
from agents.arena.statistics.methods import deck_error, method_interval
from agents.display.status import reporting
from agents.players.loading import Source, is_built_in
from agents.training.curves import figure_files
from osprey_env.support.checks import checked_path, whole_number
from osprey_env.support.errors import OspreyError, brief
from osprey_env.support.outputs import prepare_outputs
from osprey_env.support.threads import USABLE_CORES

_Progress = Callable[[int, int], None]
_UNITS = 1000  # Progress counts this many units of work for one agent in one task.


def benchmark(
    agents: GivenMethod,
    tasks: str | Sequence[str] | None = None,
    *,
    name: str | None = None,
    steps: int | None = None,
    out: str | os.PathLike[str] | None = None,
    workers: int = 1,
    cluster: str | None = None,
    progress: _Progress | bool | None = None,
) -> Benchmark:
    """Score one strategy, or a method's seeds, on the standard tasks. See `docs/benchmark.md`.

    Args:
        agents: One seed or a list of them, as `compare` takes them. Each may be a `TaskRun`.
        tasks: The names of the tasks. By default, a seed that was trained for a task is scored on
            that, and any other on all that it can play.
        name: What the results call the method.
        steps: Declares that seeds with no checkpoints kept to the limits, and took this many steps.
        out: A JSON file for the results. The curves go beside it, as a PNG and an SVG.
        progress: True shows a progress bar. A function is called with the work done and planned.
    """
    seeds, named = seeds_of(agents), _named_tasks(tasks)
    whole_number("the number of seeds", len(seeds), 1, 10**6)
    if name is not None and not (isinstance(name, str) and name):
        raise OspreyError(f"name must be some text, not {brief(name)}")
    name = name or _name_of(agents)
    if steps is not None:
        steps = whole_number("steps", steps, 0, 10**12)
        if all(steps_of(seed, None) is not None for seed in seeds):
            raise OspreyError(
                "steps would have no effect, because the seeds' checkpoints give them"
            )
    plan = _plan(seeds, named, name)
    reports, path = reporting(progress, "scoring"), None
    if out is not None:
        path = checked_path("out", out)
        prepare_outputs([(path, RESULT_FILE), *figure_files(figure_beside(path)).items()])

    results, skipped = {}, {}
    planned = [sum(len(_scored(each, s)) for s in method.seeds) for each, method in plan]
    with reports as tell, open_pool(workers, cluster) as pool:
        for place, (each, method) in enumerate(plan):

            def told(done: float, before: int = sum(planned[:place])) -> None:
                tell(int(_UNITS * (before + done)), _UNITS * sum(planned))

            try:
                results[each.name] = _result_in(each, method.seeds, steps, pool, told)
            except OspreyError as refusal:
                # Nobody promised that an agent can play a task which it was merely tried on.
                if named or any(_own_task(seed) for seed in method.seeds):
                    raise OspreyError(f"in the task {each.name}, {refusal}") from None
                skipped[each.name] = str(refusal)
    if not results:
        raise OspreyError(f"{name} can play no task: {next(iter(skipped.values()))}")
    result = Benchmark(name, importlib.metadata.version("osprey-env"), results, skipped)
    if path:
        write_result(path, result)
        report.draw(figure_beside(path), [result], [*results])
    return result


def figure_beside(out: Path) -> Path:
    return out.parent / f"{out.stem}.png"


def _named_tasks(given: str | Sequence[str] | None) -> list[Task]:
    if given is None:
        return []
    names = [given] if isinstance(given, str) else given
    if not isinstance(names, list | tuple) or not names:
        raise OspreyError(f"tasks must be a name or a list of names, not {brief(given)}")
    wanted = [*map(task, names)]
    return [each for each in all_tasks().values() if each in wanted]


def _name_of(given: GivenMethod) -> str:
    head = given[0] if isinstance(given, list | tuple) else given
    return os.fspath(head) if isinstance(head, str | os.PathLike) else "your method"


def _plan(seeds: Sequence[Seed], named: Sequence[Task], name: str) -> list[tuple[Task, Method]]:
    """Each task that is to be played, with its seeds."""
    by_task: dict[str, list[Seed]] = {each: [] for each in all_tasks()}
    for seed in seeds:
        own = _own_task(seed)
        for each in [own] if own and (own in named or not named) else named or _usual_tasks(seed):
            by_task[each.name].append(seed)
    for each in named:
        if not by_task[each.name]:
            raise OspreyError(
                f"no seed was trained for {each.name}; name it alone to try them on it"
            )
    for own_seeds in by_task.values():
        _check_independent(own_seeds)
    return [(task(each), Method(name, own)) for each, own in by_task.items() if own]


def _check_independent(seeds: Sequence[Seed]) -> None:
    if len(seeds) > 1 and any(is_built_in(seed.agent) for seed in seeds):
        raise OspreyError(
            "several agents count as one method's seeds, so score a built-in one alone"
        )
    keys = [seed.player.identity.weights_hash or _identity(seed.agent) for seed in seeds]
    if len({*keys}) < len(keys):
        raise OspreyError("two of the seeds are the same agent")


def _identity(agent: Source) -> str | int:
    return os.fspath(agent) if isinstance(agent, str | os.PathLike) else id(agent)


def _own_task(seed: Seed) -> Task | None:
    """The task that a seed was trained for, if that is known."""
    if isinstance(seed.checkpoints, TaskRun):
        return seed.checkpoints.task
    for each in all_tasks().values():
        if each.rules and {*each.rules} == {*seed.trained_on}:
            if each.name != "duel" or kind_of_network(seed, each) not in ("cards", "mlp"):
                return each
            # Such a network fits two tasks. `--task` gives each of them its own checkpoints.
            every, both = seed.config and seed.config.checkpoint_steps, (task("cards"), each)
            return next((own for own in both if own.budget // CHECKPOINTS == every), both[0])
    return None


def _usual_tasks(seed: Seed) -> list[Task]:
    """`cards` is `duel` with a promise, which nobody has made. A paid agent gets the least work."""
    if seed.player.traits.cost == "paid":
        return [task("text")]
    return [each for each in all_tasks().values() if each.name != "cards"]


def _scored(own: Task, seed: Seed) -> dict[int | None, Source]:
    """The seed's last checkpoint in each tenth of the budget, and last its final agent."""
    chosen: dict[int | None, Source] = {}
    for tenth in range(1, CHECKPOINTS + 1) if own.budget else ():
        limit = own.budget * tenth // CHECKPOINTS + own.grace
        if steps := max((each for each in seed.checkpoints if each <= limit), default=0):
            chosen[steps] = seed.checkpoints[steps]
    return chosen | {steps_of(seed, None): seed.agent}


def _result_in(
    own: Task,
    seeds: Sequence[Seed],
    declared: int | None,
    pool: Pool,
    progress: Callable[[float], None],
) -> TaskResult:
    """`progress` gets the number of agents scored. Workers report only whole ones."""

    def measure(place: int) -> TaskMeasure:
        if pool.submit:
            return TaskMeasure(own, 1)
        return TaskMeasure(own, USABLE_CORES, lambda share: progress(place + share))

    scored = [_scored(own, seed) for seed in seeds]
    queue = [agent for each in scored for agent in each.values()]
    jobs = [(measure(place), agent) for place, agent in enumerate(queue)]
    samples = measured(pool, jobs, lambda done, _: progress(done))
    finals, by_seed = [], []
    for seed, agents in zip(seeds, scored, strict=True):
        figures = {steps: next(samples) for steps in agents}
        curve = [(int(steps), float(each[0].mean())) for steps, each in figures.items() if steps]
        finals.append([*figures.values()][-1])
        digest, score = seed.player.identity.weights_hash, float(finals[-1][0].mean())
        by_seed.append(
            SeedResult(score, steps_of(seed, declared), digest, curve if own.budget else [])
        )
    scores, *parts = np.swapaxes(finals, 0, 1)
    means = {name: float(part.mean()) for name, part in zip(parts_of(own), parts, strict=True)}
    limits = limits_of(own, seeds, declared)
    return TaskResult(*_interval(own, scores), deck_error(scores), means, limits, by_seed)


def _interval(own: Task, scores: np.ndarray) -> Estimate:
    if own.name == "equilibrium" and not np.ptp(scores):
        return Estimate(*[float(scores[0, 0])] * 3)
    return method_interval(scores) if len(scores) > 1 else mean_interval(scores[0])
